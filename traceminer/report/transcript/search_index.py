"""The index from which the search page learns which chunks may hold a phrase.

It is cut into volumes, so that neither writing nor searching holds all of it, and a new log
changes only the last.
"""

from __future__ import annotations

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from traceminer.core.model import content_id
from traceminer.report.folder import ReportFolder
from traceminer.report.transcript.chunks import Chunk
from traceminer.report.transcript.search import read_comments

_CHUNKS_A_VOLUME = 32
_COMMON = 1 / 3  # a word in a larger share of a volume's chunks is looked for in all


def volumes(chunks: list[Chunk]) -> dict[str, list[Chunk]]:
    """The chunks of each volume, by the name of its file."""
    starts = range(0, len(chunks), _CHUNKS_A_VOLUME)
    return {
        f"search/index-{number}.js": chunks[start : start + _CHUNKS_A_VOLUME]
        for number, start in enumerate(starts)
    }


def write_index(chunks: list[Chunk], folder: ReportFolder) -> None:
    """Write the volumes that are not current, from the chunks' files."""
    for name, own in volumes(chunks).items():
        scripts = [folder.root / chunk.search_file for chunk in own]
        fingerprint = content_id(*(read_comments(script, 1)[0] for script in scripts))
        if _is_whole(folder.root / name, fingerprint):
            folder.unchanged += 1
        else:
            script = _volume_script(Path(name).stem, scripts)
            folder.write(name, f"// {content_id(fingerprint, script)}\n{script}".encode())


def _is_whole(volume: Path, fingerprint: str) -> bool:
    """Whether the file was made from chunks with this fingerprint, and has not changed since."""
    with suppress(FileNotFoundError):
        comment, _, script = volume.read_text("ascii", "replace").partition("\n")
        return comment == f"// {content_id(fingerprint, script)}"
    return False


def _volume_script(name: str, scripts: list[Path]) -> str:
    """Each chunk's filter of word runs, and all words, grouped by the chunks that they are in."""
    found_in, filters = defaultdict(list), []
    for number, script in enumerate(scripts):
        _, words, runs = read_comments(script, 3)
        filters.append(runs)
        for word in words.split():
            found_in[word].append(number)
    groups = defaultdict(list)
    for word, numbers in found_in.items():
        groups[tuple(numbers) if len(numbers) <= _COMMON * len(scripts) else None].append(word)
    volume = {
        "chunks": [script.stem for script in scripts],
        "filters": filters,
        "groups": [(" ".join(words), numbers) for numbers, words in groups.items()],
    }
    return f'traceminerSearch("{name}", {json.dumps(volume, separators=(",", ":"))});\n'
