"""Run folders in which everything is real but the model, whose answers follow a script."""

from dataclasses import asdict, replace
from itertools import islice, product

import yaml

from cruxtune.core.config.load import load_config
from cruxtune.core.files import read_jsonl, write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, record_metrics
from cruxtune.core.run_folder.stages import claim, mark_done
from cruxtune.pipeline import run
from cruxtune.train.hooks import run_items
from tests.predictions import baselines, score_generations


def sums(count):
    """Benchmark rows on which the echo is right for `sample_0` alone."""
    return [
        {"code": f"def f(x):\n    return x + {n}", "input": "1", "output": str(1 + n)}
        for n in range(count)
    ]


def learning(step, split, task, index, sample):
    """Solves the first item untrained, and one more every 5 steps."""
    return index <= step // 5


def scripted_run(root, sandbox, script=learning, *, benchmark=None, until=None, settings=None):
    """Take `root/run` through the real data and decontam stages, then `play` the script.

    `benchmark` is a list of rows, and `settings` has dotted config keys.
    """
    write_jsonl(root / "sums.jsonl", benchmark or sums(8))
    config = {
        "benchmark": str(root / "sums.jsonl"),
        "workers": 1,
        "model.name": "scripted",
        "data.functions": 40,
        "data.inputs": 1,
        "decontam.level": "minhash",
        "train.max_steps": 20,
        "eval.every": 10,
        "eval.train_items": 8,
        "eval.heldout_items": 8,
        "eval.samples": 2,
    }
    (root / "run.yaml").write_text(yaml.safe_dump(config | (settings or {})))
    folder = RunFolder(run(root / "run.yaml", root / "run", until="decontam"))
    play(folder, sandbox, script, until=until)
    return folder


def play(folder, sandbox, script=learning, *, until=None):
    """Fill in the train stage of a decontaminated run, or only its steps up to `until`.

    `script(step, split, task, index, sample)` gives an item's answers: a list of texts, or the
    share of them that is right (True for all, False for none).
    """
    config = load_config(folder.config)
    last = config.last_step if until is None else until
    steps = [step for step in config.evaluation_steps if step <= last]
    claim(folder.train, {})
    write_jsonl(folder.train / "seen.jsonl", islice(read_jsonl(folder.train_samples), 5000))
    items = run_items(config, folder)
    metrics = [Metric(n, "train", None, "loss", 2 / n**0.5) for n in range(1, last + 1)]
    for (split, samples), task in product(items.splits.items(), config.eval.tasks):
        label = items.labels.get(split)
        answers = {
            step: {
                s.id: _texts(script(step, split, task, i, s), s, task, config.eval.answers_per_item)
                for i, s in enumerate(samples)
            }
            for step in steps
        }
        # All steps are judged at once, since each distinct answer costs a process.
        pooled = {s.id: [text for step in steps for text in answers[step][s.id]] for s in samples}
        judged = score_generations(
            pooled,
            samples,
            task,
            rules=config.eval.rules,
            sandbox=sandbox,
            benchmark=label or split,
        )
        for step in steps:
            scored = _only(judged, answers[step])
            scored.write(folder.evaluation(step, split, task) / "scored.json")
            write_json(folder.evaluation(step, split, task) / "generations.json", answers[step])
            estimates = scored.estimates()
            if step == 0:
                estimates |= baselines(samples, task, sandbox)
            for name, estimate in estimates.items():
                metrics.append(Metric(step, split, task, name, **asdict(estimate), label=label))
    record_metrics(folder.metrics, metrics)
    if until is None:
        mark_done(folder.train, {})


def _texts(scripted, sample, task, count):
    if isinstance(scripted, list):
        return scripted
    right, wrong = (sample.output, "'wrong'") if task == "output" else (sample.call, "f(*None)")
    passes = round(scripted * count)
    return [right] * passes + [wrong] * (count - passes)


def _only(judged, generations):
    def pick(found):
        return {
            item: [found[item][judged.generations[item].index(text)] for text in texts]
            for item, texts in generations.items()
        }

    verdicts = {rules: pick(found) for rules, found in judged.verdicts.items()}
    return replace(judged, generations=generations, answers=pick(judged.answers), verdicts=verdicts)
