"""An installed copy works outside the checkout, beside a user's own `train.py`."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]


def call(*command, cwd=None):
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_wheel_built_from_the_sdist_runs_the_line(tmp_path, tiny_model):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    (wheel,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # The dependencies are borrowed. The link to the checkout is not: it is a .pth file itself.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert [path.name for path in packages.iterdir() if path.suffix == ""] == ["cruxtune"]
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    project = tmp_path / "project"
    project.mkdir()
    (project / "train.py").write_text("raise SystemExit('the wrong train was imported')")
    (project / "mini.jsonl").write_text(
        '{"code": "def f(n):\\n    return n + 1", "input": "1", "output": "2"}\n'
    )
    small = "data.functions=20 train.max_steps=1 train.batch_size=4 eval.max_new_tokens=2"
    call(
        tmp_path / "env/bin/cruxtune",
        *f"run quickstart {small} --benchmark mini.jsonl --out run".split(),
        f"model.name={tiny_model}",
        cwd=project,
    )
    assert "<svg" in (project / "run/report.html").read_text()
    assert str(packages) in call(python, "-c", "import cruxtune; print(cruxtune)", cwd=project)
