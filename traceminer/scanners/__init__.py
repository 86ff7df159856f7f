"""Questions that the user asks of transcripts, through a language model or a Python function."""

from traceminer.scanners.protocol import Answer, Passage, Scanner, View

__all__ = ["Answer", "Passage", "Scanner", "View"]
