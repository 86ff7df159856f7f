"""What Claude Code keeps of a tool's result beyond the text that the model was shown."""

from __future__ import annotations

import re

from traceminer.readers.agents.step import FileChange, Step
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import Record, as_dict, as_dicts, as_text, text_of

_SAVED_OUTPUT = re.compile(r"saved to: .*?([\w-]+)[/\\]tool-results[/\\]([\w-]+\.\w+)")
_CURLY_QUOTE = re.compile("[\u2018\u2019\u201c\u201d]")
_NOT_A_CLEAN_EXIT = {"backgroundTaskId", "returnCodeInterpretation"}


def saved_output(log: LogFile, preview: str) -> str:
    """The output that was moved to `SESSION/tool-results/`, or its preview if that is missing."""
    if found := _SAVED_OUTPUT.search(preview, 0, 2000):
        for folder in (f"{found[1]}/", f"{log.name.removesuffix('.jsonl')}/", "../", ""):
            if (text := log.sibling_text(f"{folder}tool-results/{found[2]}")) is not None:
                return text
    return preview


def add_details(step: Step, details: Record) -> None:
    """Take what Read, Write, Edit and Bash log beside their result."""
    shown, arguments = as_dict(details.get("file")), as_dict(step.arguments)
    if shown.get("startLine") == 1 and shown.get("numLines") == shown.get("totalLines"):
        step.file_before = as_text(shown.get("content"))
    elif "originalFile" in details or "originalFileContents" in details:
        step.file_before = as_text(details.get("originalFile", details.get("originalFileContents")))
    path = as_text(details.get("filePath"))
    if path and details.get("type") in ("create", "update") and as_text(details.get("content")):
        step.changes = [FileChange(path, details["content"])]
    elif path and _CURLY_QUOTE.search(str(details.get("oldString"))):
        # It curls the new text's quotes to match. Only its diff shows that, though with no tabs.
        hunks = as_dicts(details.get("structuredPatch"))
        rows = [[f"@@ -{hunk.get('oldStart')} +", text_of(hunk.get("lines"))] for hunk in hunks]
        has_tabs = "\t" in str(details.get("newString"))
        step.changes = [FileChange(path, hunks=None if has_tabs else text_of(rows) or None)]
    elif "oldString" in details and "newString" in details:  # the user may have changed them
        arguments.update(old_string=details["oldString"], new_string=details["newString"])
    elif details.get("interrupted") and step.call.ok:
        step.call.ok = None
    elif "stdout" in details and step.call.ok and not details.keys() & _NOT_A_CLEAN_EXIT:
        step.exit_code = 0
