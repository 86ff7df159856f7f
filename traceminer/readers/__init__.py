"""Bytes to transcripts. Readers know no failure rules and no database."""

from traceminer.core.model import KernelFile, Message, Skip, ToolCall, Transcript, Turn
from traceminer.readers.builder import TranscriptBuilder
from traceminer.readers.evaluation import evaluation_call
from traceminer.readers.files.walk import discover
from traceminer.readers.logfile import LogFile
from traceminer.readers.reading import Reading, read_file
from traceminer.readers.references import find_reference
from traceminer.readers.registry import Reader, load_readers

__all__ = [
    "KernelFile",
    "LogFile",
    "Message",
    "Reader",
    "Reading",
    "Skip",
    "ToolCall",
    "Transcript",
    "TranscriptBuilder",
    "Turn",
    "discover",
    "evaluation_call",
    "find_reference",
    "load_readers",
    "read_file",
]
