import glob
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real logs, which is kept outside the project."""
    if not (SHARED / "logs").is_dir():
        pytest.skip("the real logs are not in ../shared")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def new_databases_are_copied(tmp_path_factory):
    """Making the views takes half a second, so this process makes them once. Commands still do."""
    from traceminer.store import database, schema

    create, blank = database._create, tmp_path_factory.mktemp("blank") / "blank.duckdb"
    create(blank)
    made_from = schema.migrations(), schema._views()

    def copy(path):
        beside = list(path.parent.glob(f"{glob.escape(path.name)}*"))
        if (
            beside
            or not path.parent.is_dir()
            or made_from != (schema.migrations(), schema._views())
        ):
            create(path)
        else:
            shutil.copyfile(blank, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "_create", copy)
        yield


@pytest.fixture
def db(tmp_path):
    """A database that does not exist yet."""
    from traceminer import Database

    return Database(tmp_path / "test.duckdb")


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    return folder


def pytest_configure(config):
    # One cache serves every test and test process, and is never the user's own.
    os.environ.setdefault("TRACEMINER_CACHE", str(config.rootpath / ".pytest_cache" / "builds"))
