"""Run each test for every pinned release, in a copy of the folder that it stored."""

from pathlib import Path

import pytest

from tests.release.surface import runs_written_code
from tests.release.workspace import ARCHIVE, read_json, unpack, working_in

RELEASES = sorted(archive.parent for archive in Path(__file__).parent.glob(f"*/{ARCHIVE}"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path):
    with working_in(unpack(release / ARCHIVE, tmp_path / "stored")):
        yield


@pytest.fixture(scope="session")
def full_sandbox():
    if not runs_written_code():
        pytest.skip("this kernel lacks Landlock or seccomp")


@pytest.fixture
def recorded(release, stored):
    """What the release itself made of its folder, by the name in `OUTCOMES`."""
    return lambda name: read_json(release / "outcomes" / f"{name}.json")
