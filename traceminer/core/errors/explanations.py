"""Put a classified error into one plain sentence that names its specifics."""

from __future__ import annotations

import re

from traceminer.core.errors.causes import CAUSES
from traceminer.core.taxonomy import CATEGORIES
from traceminer.core.text import one_line

_QUOTED_LENGTH = 200
_Q = "[\"'`\u2018\u2019]"
_NAME = rf"{_Q}([\w:.]+){_Q}"
_LAST_NAME = rf".*{_NAME}"
_LOCATION = re.compile(r"^.{0,200}?\b(?:error|fatal)(?: #?[\w-]+)? *: |^\w+ FAILED: |^\w+_issue: ")
_FOLDERS = re.compile(r"(?<![^\s'\"(])(?:/[\w.+@-]+){3,}/")

# By cause: a pattern over the diagnostic, and a sentence that takes the pattern's groups. The first
# match wins. These are for diagnostics that do not speak for themselves; any other is quoted.
_SENTENCES: dict[str, tuple[tuple[str, str], ...]] = {
    "missing_include": (
        (
            r"(get\w+(?:Stream|BlasHandle|Properties)|AT_CUDA_CHECK)",
            "`{0}` is used without including <ATen/cuda/CUDAContext.h>",
        ),
        (r"(\w*CUDA\w*Guard)", "`{0}` is used without including <c10/cuda/CUDAGuard.h>"),
        (r"(C10_CUDA_\w+)", "`{0}` is used without including <c10/cuda/CUDAException.h>"),
        (r"(CUDART_\w+)", "`{0}` is used without including <math_constants.h>"),
        (r"((?:FLT|DBL)_\w+)", "`{0}` is used without including <cfloat>"),
        (_LAST_NAME, "`{0}` is used without including the header that declares it"),
    ),
    "binding_not_declared": (
        (_NAME, "`{0}` is listed in `functions`, but `cpp_sources` does not declare it"),
    ),
    "cuda_in_host_code": ((_NAME, "CUDA's `{0}` is in `cpp_sources`, which nvcc never compiles"),),
    "duplicate_module": (
        ("", "The source has its own `PYBIND11_MODULE`, and passing `functions` adds a second one"),
    ),
    "no_such_member": (
        (r"module '([\w.]+)' has no attribute '(\w+)'", "`{0}.{1}` does not exist in this Triton"),
        (
            rf"{_NAME} has no member (?:named )?{_NAME}",
            "The code uses `{0}::{1}`, which does not exist",
        ),
    ),
    "shared_memory_limit": (
        (
            r"(?:\(|Required: )(\w+)(?: bytes)?, (?:Hardware limit: )?(\w+)",
            "The kernel asks for {0} bytes of shared memory, and the limit is {1}",
        ),
    ),
    "triton_unsupported": (
        (
            "Did you forget to add @triton.jit",
            "Triton refused a call to one of its own functions and asks for `@triton.jit`, which "
            "it can also do inside a kernel that has it",
        ),
        (
            "Cannot call @triton.jit'd outside",
            "A Triton function is called like a Python one, without a launch grid",
        ),
    ),
    "triton_indexing": (
        (
            r"tensor index: (.*?)(?:'\))?$",
            "The kernel indexes a Triton block with {0}, where only `:` and `None` are allowed",
        ),
    ),
    "undefined_symbol": (
        (
            r"_ZNK2at10TensorBase\d+(?:\w+_)?data_ptrI\d*(\w+?)EE",
            "The code calls `data_ptr<{0}>()`, which torch has only for its own types such as "
            "`at::Half`",
        ),
    ),
    "not_a_module": (
        (
            r"(\S+) is not a Module subclass",
            "`{0}` is put in a container such as `nn.Sequential`, which takes only `nn.Module`s",
        ),
    ),
    "wrong_arguments": (
        (
            r"(\w+)\(\): incompatible function arguments",
            "Python calls the extension's `{0}` with arguments that do not fit its signature",
        ),
        (
            r"\bapply\(\) takes no keyword",
            "An autograd `Function.apply` is given keyword arguments, which it does not take",
        ),
    ),
    "unsupported_dtype": (
        (r"KeyError: '(complex\d+)'", "A `{0}` tensor is passed to Triton, which has no such type"),
    ),
    "undefined_name": (
        (r"name '(\w+)' is not defined", "`{0}` is not defined where Python uses it"),
    ),
    "unqualified_function": (
        (
            r"name '(\w+)'",
            "`{0}` is defined in the C++ source, but Python calls it by its bare name and not "
            "through the module that `load_inline` returns",
        ),
    ),
    "missing_attribute": (
        (
            r"'(\w+)' object has no attribute '(\w+)'",
            "The code reads `.{1}`, which an object of type `{0}` does not have",
        ),
    ),
    "illegal_address": (
        (
            "",
            "The kernel read or wrote outside its memory (illegal memory access), as a wrong index "
            "or a missing bounds check does",
        ),
    ),
    "invalid_configuration": (
        (
            "",
            "The GPU refused the launch because the grid or block is empty or too large (at most "
            "1,024 threads a block, and 65,535 blocks in y and z)",
        ),
    ),
    "inputs_cast": (
        (
            "",
            "The harness cast the problem's integer inputs to floating point, so indexing with "
            "them fails in the reference too and no kernel could pass",
        ),
    ),
    "integer_mismatch": (
        (
            "",
            "The kernel's integer output differs from the reference's, and the harness crashed in "
            "averaging the difference",
        ),
    ),
    "time_limit": (
        (
            r"(?:after|limit of) (\d+(?:\.\d+)?) ?s",
            "The evaluation was stopped after {0} s, and the log does not say whether the build, "
            "the reference or the kernel took the time",
        ),
        (
            "",
            "The evaluation hit its time limit, and the log does not say whether the build, the "
            "reference or the kernel took the time",
        ),
    ),
    "no_result": (
        (
            r"workload (.+): NO_TRACE",
            "The evaluation ended with no result for workload {0}, and the log does not say why",
        ),
        ("", "The evaluation returned no result, so the kernel was never judged"),
    ),
    "never_run": (
        (
            "",
            "The harness returned no result for any workload, not even a build error or a crash, "
            "so it failed before it ran the kernel, which may be right",
        ),
    ),
    "no_diagnostic": (
        (
            rf"Error building extension {_NAME}",
            "The extension `{0}` did not build, and the log left out the compiler's message, which "
            "a re-run of its source would show",
        ),
    ),
    "library_not_loaded": (
        ("", "The built extension did not import, and the log cuts the message before the reason"),
    ),
    "syntax_or_missing_class": (
        (
            "",
            "The source has a syntax error or lacks the model's class, and the harness's message "
            "does not say which",
        ),
    ),
}


def explain(category: str, cause: str | None, evidence: str) -> str:
    """One sentence: written for this diagnostic, or else the cause's meaning and the diagnostic."""
    diagnostic = evidence.partition("\n")[0]
    for pattern, sentence in _SENTENCES.get(cause or "", ()):
        if match := re.search(pattern, diagnostic):
            return sentence.format(*map(_readable, match.groups())) + "."
    return quoting(_meaning(category, cause), _FOLDERS.sub("", _LOCATION.sub("", diagnostic)))


def quoting(sentence: str, quoted: str) -> str:
    """The first sentence of `sentence`, with `quoted` after a colon."""
    lead = re.split(r"\.(?: |$)", sentence)[0]
    quoted = one_line(quoted, _QUOTED_LENGTH).rstrip(".!: ")
    return f'{lead}: "{quoted}".' if quoted else f"{lead}."


def _meaning(category: str, cause: str | None) -> str:
    # A cause can turn up under another category, as an exception does at import.
    tables = (CAUSES.get(category, {}), *CAUSES.values())
    known = next((table[cause] for table in tables if cause and cause in table), None)
    return known or CATEGORIES[category].description


def _readable(value: str) -> str:
    """A value for a sentence: a large or hexadecimal number as `65,536`, else one short line."""
    is_size = re.fullmatch(r"0x[\da-f]{1,16}|[1-9]\d{4,18}", value)
    return f"{int(value, 0):,}" if is_size else one_line(value, 80)
