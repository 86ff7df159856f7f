"""Build small transcripts for tests."""

from traceminer.core.model import Message, ToolCall, Transcript, Turn
from traceminer.diagnose import RuleSet, diagnose
from traceminer.kernels import extract

UNDEFINED = 'cuda.cu(9): error: identifier "tile" is undefined'
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
UNPARSED = "compile_kernel FAILED: ModelNew class not found or syntax error prevented execution."


def mismatch(largest):
    return f"correctness_issue: Output mismatch\nmax_difference: ['{largest}']"


def kernel(version=0):
    return f"""import torch
import triton
import triton.language as tl

@triton.jit
def scale(x, n):
    tl.store(x, tl.load(x) * {version})

class ModelNew(torch.nn.Module):
    def forward(self, x):
        scale[(1,)](x, x.numel())
        return x
"""


def call(purpose, outcome, version=0, **fields):
    """`outcome` is True, None, or the output of a failure."""
    ok, result = (False, outcome) if isinstance(outcome, str) else (outcome, None)
    fields.setdefault("code", kernel(version))
    return ToolCall(purpose or "grep", ok=ok, result=result, purpose=purpose, **fields)


def transcript(*steps, first_turn=0, **fields):
    """A turn for each call or list of calls; text is the reasoning of the turn that follows."""
    built = Transcript(**fields)
    index = first_turn
    for step in steps:
        if not built.turns or built.turns[-1].index != index:
            built.turns.append(Turn(index, turn_seconds=10.0, output_tokens=100))
        if isinstance(step, str):
            step = Message("reasoning", step)
        if isinstance(step, Message):
            step.turn_index = index
            built.messages.append(step)
            continue
        for made in step if isinstance(step, list) else [step]:
            made.turn_index = index
            built.calls.append(made)
        index += 1
    return built


def diagnosis(built, reference=None, rules=None):
    return diagnose(built, extract(built), reference, RuleSet.parse(rules))


def failures(built, **options):
    return [finding for finding in diagnosis(built, **options).findings if finding.is_failure]
