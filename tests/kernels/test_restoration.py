import ast
import textwrap

import pytest

from benchmarks import restoration
from benchmarks.real_kernels import real_kernels
from tests.kernels.sources import CUDA, collapse, edited, model, strip
from traceminer.core.model import content_id
from traceminer.kernels import analyse

BODIES = {
    "a loop's variable keeps a line in the loop": """
        for i in range(3):
            x = step(x)
            y = x + 1
            record(y, i)
        return x""",
    "a second loop reuses the first one's names": """
        for start in range(0, n, 8):
            cols = start + tl.arange(0, 8)
            total += tl.load(x + cols)
        mean = total / n
        for start in range(0, n, 8):
            cols = start + tl.arange(0, 8)
            centred = tl.load(x + cols) - mean
            tl.store(y + cols, centred)""",
    "pointers move on inside the loop": """
        for k in range(0, n, 8):
            acc += tl.dot(tl.load(a), tl.load(b))
            a += 8
            b = tl.advance(b, (8, 0))
        tl.store(c, acc)""",
    "each time step collects its last layer's output": """
        for t in range(steps):
            x = inputs[t]
            for i, cell in enumerate(self.cells):
                h[i] = cell(x, h[i])
                x = h[i]
            outputs.append(x)
        return outputs""",
    "an else goes with the if, not with the loop around it": """
        while span > 1:
            if right:
                above = x >= bound
            else:
                above = x > bound
            span = tl.where(above, span // 2, 1)
        return span""",
    "annotated names are bound in both branches": """
        if x.dtype == tl.uint32:
            low: tl.constexpr = 1
            high: tl.constexpr = 2
        else:
            low: tl.constexpr = 3
            high: tl.constexpr = 4
        return x * low + high""",
    "an unconditional return leaves the loop": """
        for layer in self.layers:
            x = layer(x)
        return x""",
    "one call for each layer, then a head": """
        for layer in self.layers:
            x = layer(x)
        x = self.head(x)
        return x""",
    "what a loop collects is used after it": """
        parts = []
        for head in self.heads:
            parts.append(head(x))
        x = torch.cat(parts)
        return x""",
    "handing over ends a pass": """
        for width in self.widths:
            layers.append(nn.Linear(previous, width))
            previous = width
        layers.append(nn.Linear(previous, 1))
        return layers""",
    "a name that is needed later is bound outside the branch": """
        if not x.is_contiguous():
            x = x.contiguous()
        out = torch.empty_like(x)
        ext.run(x, out)
        return out""",
    "early returns": """
        if x.numel() == 0:
            return x
        if x.dim() > 2:
            flat = x.flatten(1)
            return ext.run(flat)
        return ext.run(x)""",
    "both branches bind the result": """
        if self.fused:
            y = ext.fused(x)
        else:
            t = ext.first(x)
            y = ext.second(t)
        return y""",
    "try, except and finally": """
        try:
            y = ext.run(x)
            y += 1
        except RuntimeError:
            raise
        finally:
            done()
        return y""",
    "bodies on their header's line": """
        if x.dim() == 1: x = x[None]
        elif x.dim() == 3: x = x[0]
        else: pass
        return x""",
    "brackets, colons and comments": """
        grid = lambda meta: (
            cdiv(n, meta["BLOCK"]),  # not a block:
        )
        sizes = {
            "a": x[1:],
        }
        total = 1 + \\
            2
        return run[grid](x, sizes, total)""",
    "a nested function": """
        def grid(meta):
            return (meta["BLOCK"],)
        run[grid](x)
        return x""",
    "a while loop changes its condition": """
        block = 1
        while block < x.numel():
            block *= 2
        launch(x, block)
        return x""",
    "match": """
        match x.dim():
            case 1:
                return x
            case _:
                return x[0]""",
}


@pytest.mark.parametrize("damage", [collapse, strip])
@pytest.mark.parametrize("name", BODIES)
def test_blocks_end_where_they_did(name, damage):
    code = model(forward=textwrap.dedent(BODIES[name]).strip("\n"))
    restored = analyse(damage(code), "collapsed").restored_code
    assert ast.unparse(ast.parse(restored)) == ast.unparse(ast.parse(code))


def test_undamaged_source_is_left_alone():
    kernel = analyse(collapse(CUDA))
    assert kernel.restored_code == kernel.code
    assert kernel.kernel_id == content_id(kernel.code)
    assert analyse(CUDA, "collapsed").restored_code == CUDA


def test_strings_and_line_numbers_are_kept():
    damaged = collapse(CUDA)
    kernel = analyse(damaged, "collapsed")
    assert kernel.restored_code.split("'''")[1] == damaged.split("'''")[1]
    assert strip(kernel.restored_code) == strip(damaged)
    assert kernel.other_readings == ()


def test_an_ambiguous_end_gives_both_readings():
    loop = "skip = x\nfor a, b in self.pairs:\n    x = a(x)\n    x = b(x)\n{}x = x + skip\nreturn x"
    inside, after = (model(forward=loop.format(indent)) for indent in ("    ", ""))
    kernel = analyse(collapse(inside), "collapsed")
    assert (kernel.restored_code, kernel.other_readings) == (inside, (after,))


@pytest.mark.parametrize("wrap", ["{}```", "```python\n{}```\n", "Here is the code:\n{}"])
def test_a_slip_survives_restoration_and_is_mended_apart(wrap):
    code = model(name="ModelNew")
    kernel = analyse(collapse(wrap.format(code)), "collapsed")
    assert (kernel.restored_code, kernel.repaired_code) == (wrap.format(code), code)


def test_windows_line_ends():
    code = model().replace("\n", "\r\n")
    assert ast.dump(ast.parse(analyse(collapse(code), "collapsed").restored_code)) == ast.dump(
        ast.parse(code)
    )


def test_what_cannot_be_restored_is_none():
    assert analyse(CUDA[:200], "cut").restored_code is None
    assert analyse(collapse(edited(CUDA, "twice(x)", "twice(x")), "collapsed").restored_code is None


def test_collapsed_cuda_needs_no_restoring():
    code = collapse(CUDA.split("'''")[1])
    assert analyse(code, "collapsed").restored_code == code


def test_real_kernels_come_back_the_same(shared):
    sources = [kernel.code for kernel in real_kernels(shared / "logs")]
    score = restoration.measure(sources, restoration.collapse)
    assert score.total >= 300
    assert score.same / score.total >= 0.94
