"""What a user does with a stored folder, through the public API and the commands alone.

Each call runs in a copy of that folder. `make_artefacts.py` records what those in `OUTCOMES` give
under a release, and the tests hold today's code to that.
"""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import yaml

import cruxtune
from tests.inference.servers import completion, scripted_server
from tests.release.surface import command, hashed_settings, members
from tests.release.workspace import read_json, read_rows

STAGES = {
    "generate": "generate --functions 12 --inputs 2 --seed 7 --workers 1",
    "generate-easy": "generate --functions 12 --difficulty easy --workers 1",
    "generate-hard": "generate --functions 12 --difficulty hard --filters runnable --workers 1",
    "import": "import mine.jsonl --workers 1",
    "decontam": "decontam mine.jsonl --level behaviour --benchmark items.jsonl --workers 1",
    "examples": "examples items.jsonl",
    "examples-mix": "examples items.jsonl --formats mix",
    "examples-trace": "examples items.jsonl --prompt trace --tokenizer model --workers 1",
}
_ASKED = {"benchmark": "items.jsonl", "temperature": 0, "max_new_tokens": 4, "workers": 1}
EVALUATIONS = {
    "plain": _ASKED,
    "renamed": _ASKED | {"rename_variables": True},
    "sampled": _ASKED | {"temperature": 0.8, "samples": 2, "limit": 3, "seed": 5},
    "code": _ASKED | {"task": "code", "benchmark": "tasks.jsonl"},
}
SCORES = ["input-strict", "input-reference", "output-strict", "output-reference", "code-strict"]
PAUSED_RUNS = ["lora", "traced", "rewarded"]
PAUSED_AT = 3
PRESETS = ["quickstart", "desk", "lora-7b", "lora-34b", "paper-34b", "trace-34b", "reward-34b"]
STUDIES = [
    name + size for name in ("strictness", "plateau", "paper", "traces") for size in ("", "-full")
]
MODELS = [
    "exports/merged",
    "exports/adapter",
    "runs/lora/train/checkpoints/step-3",
    "runs/traced/train/checkpoints/step-3",
]
_REPLIES = {
    "assertion": " 10\nassert",
    "few-shot": "(2, 5)\n[/ANSWER]",
    "cot": "It is 3 * 3 + 1.\n[ANSWER]\nassert f(2, 5) == 10\n[/ANSWER]",
    "trace": "\n2 span=3\n3\nreturn 10\n\n",
    "template.jinja": " 10\n",
    "complete": "    return n * 2\n\nprint(1)",
}

ANY = "(any)"
"""Stands for a value that may change, under a key that must stay."""
_INFERENCE = {"low", "high", "p_value", "p_adjusted", "significant", "resamples", "size"}
_PROSE = {"finding", "caveats", "detail", "first_rejections"}
_OF_THE_MACHINE = ("tokens_per_second", "peak_memory_gib")


def pinned(value, *also_free):
    """`value` with `ANY` for prose, and for whatever follows from the method of the intervals."""
    if isinstance(value, Mapping):
        free = {*_INFERENCE, *_PROSE, *also_free}
        return {key: ANY if key in free else pinned(v, *also_free) for key, v in value.items()}
    return [pinned(v, *also_free) for v in value] if isinstance(value, list | tuple) else value


def metrics(run):
    """A run's measurements by name, but for those of the machine."""
    return {
        " ".join(str(row[key]) for key in ("step", "split", "task", "metric", "benchmark")): (
            pinned({key: row[key] for key in ("value", "low", "high", "n")})
        )
        for row in read_rows(Path(run, "metrics.jsonl"))
        if row["metric"] not in _OF_THE_MACHINE
    }


def stage_hashes(run):
    stages = Path(run).glob("*/done.json")
    return {done.parent.name: read_json(done)["hash"] for done in sorted(stages)}


def make_stage(name, out):
    command(*STAGES[name].split(), "--out", out)


def make_evaluation(name, out):
    return cruxtune.evaluate("model", out, **EVALUATIONS[name])


def make_score(name, out):
    task, rules = name.split("-")
    benchmark = "tasks.jsonl" if task == "code" else "items.jsonl"
    return cruxtune.score(
        f"answers-{task}.json", task, out, rules=rules, benchmark=benchmark, workers=1
    )


def resumed(name):
    run = cruxtune.run(f"{name}.yaml", f"runs/{name}", until="train")
    return {"hashes": stage_hashes(run), "metrics": metrics(run)}


def watched():
    return {"steps": cruxtune.watch("runs/watched", once=True), "metrics": metrics("runs/watched")}


def grown_study():
    study = cruxtune.run_study(
        "study.yaml", "study", overrides=["grid.decontam.level=[none, function, canonical]"]
    )
    return {
        "index": read_json(study / "study.json"),
        "shared": sorted(path.name for path in study.glob("shared/*")),
        "hashes": {run.name: stage_hashes(run) for run in sorted(study.glob("runs/*"))},
    }


def model_replies():
    """What each kind of stored weights says, which shows that they were all loaded."""
    found = {}
    for number, model in enumerate(MODELS):
        cruxtune.evaluate(model, f"new/{number}", task="output", prompt="assertion", **_ASKED)
        found[model] = read_rows(f"new/{number}/output/replies.jsonl")
    return found


def comparisons():
    pairs = [
        "scores/output-strict scores/output-reference",
        "scores/output-strict/scored.json runs/finished --rules strict",
        "scores/input-strict scores/input-reference --k 5 --rules strict",
        "scores/input-reference evaluations/sampled --subset",
        "scores/code-strict evaluations/code",
        "runs/finished runs/finished/eval/step-0",
        "evaluations/plain evaluations/renamed",
    ]
    return {pair: pinned(json.loads(command("compare", *pair.split(), "--json"))) for pair in pairs}


def analyse():
    places = ["scores/output-strict", "runs/finished", "evaluations/plain", "evaluations/renamed"]
    return cruxtune.analyse(places, "analysis")


def presets():
    return {
        name: hashed_settings(
            yaml.safe_load(command("run", name, "--dry-run", "--benchmark", "items.jsonl"))
        )
        for name in PRESETS
    }


def study_presets():
    found = {}
    for name in STUDIES:
        settings = ["benchmark=items.jsonl", "cluster.model_cache=hub"]
        cruxtune.submit(name, f"new/{name}", overrides=settings, dry_run=True)
        found[name] = {
            run.name: {
                "shared": [(run / stage).resolve().name for stage in ("data", "decontam")],
                "settings": hashed_settings(yaml.safe_load((run / "config.yaml").read_text())),
            }
            for run in sorted(Path("new", name).glob("runs/*"))
        }
    return found


def prompts():
    """What an endpoint is asked under each prompt, and the answers that are found in its reply."""
    found = {}
    for prompt, reply in _REPLIES.items():
        code = {"task": "code", "benchmark": "tasks.jsonl"} if prompt == "complete" else {}
        asked = {"benchmark": "items.jsonl", "limit": 2, "samples": 1, "workers": 1} | code
        for chat in (False, True):
            out = Path("new", prompt + " --chat" * chat)
            with scripted_server(lambda _, text=reply: completion(text)) as (address, requests):
                tasks = cruxtune.evaluate(
                    "served", out, endpoint=address, prompt=prompt, chat=chat, **asked
                )
            bodies = (request.json for request in requests)
            found[out.name] = {"requests": sorted(bodies, key=lambda body: body["seed"])}
            for task in tasks:
                found[out.name][task] = {
                    "settings": read_json(out / task / "settings.json") | {"endpoint": ANY},
                    "replies": read_rows(out / task / "replies.jsonl"),
                }
    return found


def returned_objects():
    """The attributes and methods of what the public functions return."""
    scored, code = make_score("output-strict", "new/a"), make_score("code-strict", "new/b")
    comparison = cruxtune.compare("scores/code-strict", "evaluations/code")
    Path("runs/finished/slurm").mkdir()
    status, finished = cruxtune.status("runs/submitted"), cruxtune.status("runs/finished")
    objects = {
        "score()": scored,
        "score().pass_at()": scored.pass_at(1),
        "score(code)": code,
        "score(code).pass_at()": code.pass_at(1, calibrated=True),
        "score(code).unavailable[]": code.unavailable["Toy/borrow"],
        "evaluate()[]": make_evaluation("plain", "evaluations/plain")["output"],
        "evaluate(code)[]": make_evaluation("code", "evaluations/code")["code"],
        "compare()": comparison,
        "compare().overall": comparison.overall,
        "compare().tasks[]": comparison.tasks["code"],
        "compare().calibrated": comparison.calibrated,
        "export()": cruxtune.export("runs/finished", "exports/adapter", adapter=True),
        "plan()": cruxtune.plan("lora.yaml"),
        "submit()[]": cruxtune.submit("lora.yaml", "new/c", cluster="site.yaml", dry_run=True)[0],
        "status()": status,
        "status().jobs[]": status.jobs[0],
        "status().runs[]": status.runs[0],
        "status().runs[].accuracy[]": finished.runs[0].accuracy[0],
    }
    return {name: members(thing) for name, thing in objects.items()}


def returned_values():
    scored, code = make_score("input-reference", "new/a"), make_score("code-strict", "new/b")
    status = cruxtune.status("runs/submitted")
    item = read_rows("items.jsonl")[2]
    columns = {key: [item[key]] * 2 for key in ("code", "input", "output")}
    asked = [f"{item['code']}\n\nassert f({item['input']}) =="] * 2
    return {
        "score": [scored.results(), scored.kinds(), scored.results("strict")],
        "score.pass_at": [scored.pass_at(1).value, scored.pass_at(5, "strict").value],
        "score(code)": [code.results(calibrated=True), code.kinds(), code.pass_at(1).value],
        "generate": cruxtune.generate(3, "new/c", workers=1),
        "import_samples": pinned(cruxtune.import_samples("mine.jsonl", "new/d", workers=1)),
        "decontaminate": cruxtune.decontaminate(
            "mine.jsonl", "new/e", benchmarks=["items.jsonl"], workers=1
        ),
        "export_examples": cruxtune.export_examples("items.jsonl", "new/f", formats="input"),
        "execution_reward": cruxtune.execution_reward(
            asked, [" 10", " 11"], task=["output"] * 2, **columns
        ),
        "plan --json": dict.fromkeys(json.loads(command("plan", "lora.yaml", "--json")), ANY),
        "status": [[job.name, job.id, job.state] for job in status.jobs],
        "cancel": cruxtune.cancel("runs/submitted"),
    }


OUTCOMES = {
    **{f"resumed-{name}": partial(resumed, name) for name in PAUSED_RUNS},
    "watched": watched,
    "grown-study": grown_study,
    "model-replies": model_replies,
    "comparisons": comparisons,
    "analysis": lambda: pinned(analyse()),
    "presets": presets,
    "study-presets": study_presets,
    "prompts": prompts,
    "returned-objects": returned_objects,
    "returned-values": returned_values,
}
