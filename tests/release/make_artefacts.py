"""Pin a release: write what it stores, offers and computes in a folder beside this file.

    git worktree add --detach ../release COMMIT
    PYTHONPATH=$PWD/../release .venv/bin/python -P tests/release/make_artefacts.py COMMIT

| file            | holds                                                                  |
|-----------------|------------------------------------------------------------------------|
| `stored.tar.xz` | a user's folder: inputs, runs, a study, evaluations, scores and jobs   |
| `surface.json`  | the public names, parameters, commands, flags and config keys          |
| `outcomes/`     | what the release made of that folder, for each call in `outcomes.py`   |

The tests take up every such folder. Once committed it is never made again: a test that fails on it
has found something that would break for a user.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import cruxtune

HERE = Path(__file__).resolve().parent
# Behind the release on the path. Its `tests` is a namespace package, which this one then joins.
sys.path.append(str(HERE.parents[1]))

from tests.release import outcomes, surface  # noqa: E402
from tests.release.inputs import write_inputs  # noqa: E402
from tests.release.workspace import ARCHIVE, pack, unpack, working_in  # noqa: E402


def store():
    write_inputs()
    for name in outcomes.STAGES:
        outcomes.make_stage(name, Path("stages", name))
    for name in outcomes.EVALUATIONS:
        outcomes.make_evaluation(name, Path("evaluations", name))
    _cut_short(Path("evaluations/plain"), Path("evaluations/half"))
    for name in outcomes.SCORES:
        outcomes.make_score(name, Path("scores", name))

    cruxtune.run("finished.yaml", "runs/finished")
    cruxtune.run("watched.yaml", "runs/watched", until="train")
    for name in outcomes.PAUSED_RUNS:
        _pause(name, outcomes.PAUSED_AT)
    cruxtune.export("runs/finished", "exports/merged")
    cruxtune.export("runs/finished", "exports/adapter", adapter=True)
    cruxtune.run_study("study.yaml", "study")
    cruxtune.submit("lora.yaml", "runs/submitted", cluster="site.yaml")
    for figure in Path().rglob("*.pdf"):
        figure.unlink()  # Nothing reads them, and they would be most of the archive.


def _pause(name, step):
    """While the flag is there, each call trains one step and saves it."""
    flag = Path("runs", name, "train/stop-requested")
    cruxtune.run(f"{name}.yaml", f"runs/{name}", until="decontam")
    flag.parent.mkdir(exist_ok=True)
    for _ in range(2 * step):
        if (flag.parent / f"checkpoints/step-{step}").exists():
            break
        flag.touch()
        with suppress(cruxtune.CruxtuneError):
            cruxtune.run(f"{name}.yaml", f"runs/{name}")
    else:
        raise SystemExit(f"runs/{name} did not pause at step {step}.")
    flag.unlink()


def _cut_short(finished, out):
    """What a kill leaves of an evaluation: two items of its first task, and a torn line."""
    (out / "input").mkdir(parents=True)
    shutil.copy(finished / "input/settings.json", out / "input")
    lines = (finished / "input/replies.jsonl").read_text().splitlines()
    (out / "input/replies.jsonl").write_text("\n".join(["", *lines[:2], lines[2][:30]]))


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_lines(content) + "\n")


def _lines(value, indent=""):
    """JSON in which whatever is short keeps to one line."""
    text, inner = json.dumps(value), indent + " "
    if len(text) <= 160 or not isinstance(value, dict | list):
        return text
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _lines(v, inner) for v in value) + f"\n{indent}]"
    pairs = (f"{inner}{json.dumps(key)}: {_lines(v, inner)}" for key, v in value.items())
    return "{\n" + ",\n".join(pairs) + f"\n{indent}}}"


def main(commit):
    checkout = Path(cruxtune.__file__).parents[1]
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=checkout, text=True)
    if not head.startswith(commit):
        raise SystemExit(f"cruxtune comes from {checkout}, which is not at {commit}.")
    out = HERE / commit
    out.mkdir()
    offered = {
        "functions": surface.functions(),
        "commands": surface.commands(),
        "config keys": surface.config_keys(),
    }
    _write(out / "surface.json", offered)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "stored")
        folder.mkdir()
        with working_in(folder):
            store()
        pack(folder, out / ARCHIVE)
    for name, observe in outcomes.OUTCOMES.items():
        with (
            tempfile.TemporaryDirectory() as scratch,
            working_in(unpack(out / ARCHIVE, Path(scratch, "stored"))),
        ):
            _write(out / "outcomes" / f"{name}.json", observe())


if __name__ == "__main__":
    main(*sys.argv[1:])
