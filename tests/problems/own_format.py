"""A problem is `NAME.problem.py`, with `make()` and `expected(x)`. A kernel defines `solve`."""

from traceminer.core.problems import Harness, ProblemSpec, Size

ENTRY = "solve"


def read(location):
    if not location.path.name.endswith(".problem.py"):
        return None
    source = location.python(location.path.name, "make", "expected")
    return ProblemSpec("own_format", ENTRY, {"problem.py": source})


class harness(Harness):
    def sizes(self):
        return [Size({"n": n}) for n in self.module.SIZES]

    def inputs(self, seed):
        return [self.module.make(**self.size.values)]

    def reference(self, seed):
        return self.module.expected
