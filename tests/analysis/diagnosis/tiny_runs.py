"""Real runs of a very small lab model, on functions that it learns in seconds."""

import shutil

import yaml

import cruxtune
from cruxtune.core.config.load import load_config
from cruxtune.core.files import read_json, write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder

SETTINGS = {
    "workers": 1,
    "cluster.gpus_per_node": 0,
    "model.from_scratch": True,
    "model.shape": {"layers": 1, "hidden": 32, "heads": 2, "mlp": 64},
    "data.source": "import",
    "decontam.level": "none",
    "decontam.threshold": 1,
    "train.formats": ["output"],
    "train.batch_size": 16,
    "train.max_steps": 60,
    "train.learning_rate": 0.01,
    "train.schedule": "constant",
    "train.checkpoint_every": 1000,
    "eval.every": 15,
    "eval.tasks": ["output"],
    "eval.train_items": 0,
    "eval.temperature": 0,
    "eval.max_new_tokens": 4,
}


def small(number):
    """Two answers, which the argument tells apart. A model learns this at once."""
    return f"x % {number}", number % 2 + 2, number % 2 + 2


def larger(number):
    """Its answers are never those of `small`."""
    return f"x % {number} + 2", number % 2 + 2, number % 2 + 4


def scrambled(number):
    """What one function returns says nothing about another."""
    return f"{number} ** 77 % 997 % x", 10, number**77 % 997 % 10


def prepare(root, trained, functions, tested, items):
    """A run up to its splits. `trained` and `tested` give an expression, its `x` and its value."""
    for name, kind, first, count in (
        ("mine", trained, 200, functions),
        ("items", tested, 800, items),
    ):
        rows = (
            {"code": f"def f(x):\n    return {expression}", "input": str(x), "output": str(value)}
            for expression, x, value in map(kind, range(first, first + count))
        )
        write_jsonl(root / f"{name}.jsonl", rows)
    files = {"benchmark": str(root / "items.jsonl"), "data.file": str(root / "mine.jsonl")}
    (root / "tiny.yaml").write_text(yaml.safe_dump(SETTINGS | files))
    return RunFolder(cruxtune.run(root / "tiny.yaml", root / "prepared", until="decontam"))


def train(prepared, name, *overrides):
    """In a copy of `prepared`, which spares each run the stages before training."""
    folder = RunFolder(shutil.copytree(prepared.root, prepared.root.with_name(name)))
    settings = load_config(folder.config, overrides).essentials()
    write_json(folder.provenance, read_json(folder.provenance) | {"settings": settings})
    cruxtune.run(folder.config, folder.root, overrides=overrides, until="train")
    return folder
