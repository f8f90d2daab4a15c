"""Render `slurm/example/`. To bring it up to date: `python -m tests.slurm.example`."""

import re
import tempfile
from pathlib import Path

from cruxtune.core.config.load import PRESETS
from cruxtune.slurm.submit import submit

EXAMPLE = Path(__file__).parents[2] / "slurm" / "example"
HOME = "/shared/my-project"


def render_example():
    """The scripts of `paper-34b` under the example profile, as if submitted from `HOME`."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch).resolve() / "34b"
        overrides = [f"cluster.python={HOME}/cruxtune/.venv/bin/python"]
        profile = PRESETS / "clusters" / "example.yaml"
        scripts = {}
        for job in submit("paper-34b", out, overrides=overrides, cluster=profile, dry_run=True):
            text = job.script.read_text().replace(str(out), f"{HOME}/runs/34b")
            text = re.sub(r"(?m)^cd .*", f"cd {HOME}", text)
            scripts[job.script.name] = re.sub(r"\.34b\.[0-9a-f]{8}", ".34b.0123abcd", text)
    return scripts


if __name__ == "__main__":
    for name, text in render_example().items():
        (EXAMPLE / name).write_text(text)
