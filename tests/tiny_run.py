"""The config of a whole run that takes seconds."""

import json

import yaml


def write_tiny_config(folder, model, **more):
    """Write it and a benchmark of three items in `folder`. `more` has dotted keys, or `grid`."""
    items = [
        {"code": f"def f(n):\n    return [n] * {count}", "input": "7", "output": str([7] * count)}
        for count in range(3)
    ]
    (folder / "items.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    settings = {
        "benchmark": str(folder / "items.jsonl"),
        "workers": 1,
        "model.name": str(model),
        "data.functions": 40,
        "data.inputs": 2,
        "train.max_steps": 2,
        "train.batch_size": 4,
        "train.learning_rate": 1e-3,
        "eval.train_items": 0,
        "eval.heldout_items": 2,
        "eval.temperature": 0,
        "eval.max_new_tokens": 3,
        "cluster.gpus_per_node": 0,
        "cluster.data_jobs": 2,
    }
    (folder / "tiny.yaml").write_text(yaml.safe_dump(settings | more, sort_keys=False))
    return folder / "tiny.yaml"
