"""A Markdown fence, prose or markup in source that is otherwise whole."""

from traceminer.core.source.faults import slip_fault as check

__all__ = ["check"]
