"""Where the shipped `queries/` and `reports/` folders are."""

from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def asset_folder(name: str) -> Path:
    """The checkout's own folder when running from source, else the wheel's copy."""
    packaged = _PACKAGE / "_data" / name
    return packaged if packaged.is_dir() else _PACKAGE.parent / name
