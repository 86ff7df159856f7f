from hypothesis import given
from hypothesis import strategies as st

from traceminer.core.files import SourceFile, join_files, split_files

PATHS = st.from_regex(r"[a-z/ ()]{1,8}\.(py|cu)", fullmatch=True)
TEXTS = st.lists(st.sampled_from(["", "x = 1", "\r", "# ==== file: a.py (1 lines)"])).map("\n".join)


@given(st.dictionaries(PATHS, TEXTS, min_size=1))
def test_joined_files_come_apart_unchanged(files):
    code = join_files(files)
    found = split_files(code)
    assert [(file.path, file.text) for file in found] == list(files.items())
    assert all(code.split("\n")[f.offset] == f.text.split("\n")[0] for f in found)


def test_a_source_that_only_looks_joined_is_one_file():
    for code in ("x = 1\n", "# ==== file: a.py (9 lines)\nx = 1"):
        assert split_files(code) == [SourceFile(None, code)]
