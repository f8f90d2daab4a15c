import pytest

from cruxtune.eval_hooks.tasks.code_writing.execution import code_sandbox
from cruxtune.sandbox.pool import Sandbox


@pytest.fixture(scope="package", autouse=True)
def full_level():
    with Sandbox(1, libraries=[]) as sandbox:
        if sandbox.level != "full":
            pytest.skip("this kernel lacks Landlock or seccomp")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CRUXTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CRUXTUNE_CODE_LIBRARIES", raising=False)


@pytest.fixture(scope="module")
def box():
    with code_sandbox(1) as sandbox:
        yield sandbox
