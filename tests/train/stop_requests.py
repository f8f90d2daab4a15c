"""Raise a run's stop flag while it is generating."""

from contextlib import contextmanager
from itertools import count
from unittest.mock import patch

from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.inference.local import generator, lockstep
from cruxtune.inference.local.generator import LocalGenerator

KEPT = ("loss", "reward", "grad_norm", "tokens_trained", "tokens_generated")


@contextmanager
def flag_raised(folder, *, call, after_passes=2):
    """Within the `call`th evaluation or rollout, from 0. Yields the number of prompts in each."""
    asked, passes = [], count(1)
    generate_each, choose_tokens = LocalGenerator.generate_each, generator.choose_tokens

    def note_call(self, prompts):
        asked.append(len(prompts))
        return generate_each(self, prompts)

    def note_pass(*arguments):
        if len(asked) - 1 == call and next(passes) == after_passes:
            folder.stop_flag.touch()
        return choose_tokens(*arguments)

    with (
        patch.object(LocalGenerator, "generate_each", note_call),
        patch.object(generator, "choose_tokens", note_pass),
        patch.object(lockstep, "SECONDS_BETWEEN_VOTES", 0),
    ):
        yield asked


def results(folder):
    """Every answer and verdict, and every metric that does not depend on the clock."""
    files = {str(p.relative_to(folder.eval)): p.read_text() for p in folder.eval.glob("*/*/*")}
    rows = [row for row in read_metrics(folder.metrics) if row.task or row.metric in KEPT]
    return files, sorted(map(repr, rows))
