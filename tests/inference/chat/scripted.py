"""Stand in for the weights alone: all of generation runs, but the next token is a given one."""

from contextlib import contextmanager
from unittest.mock import patch

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.run_folder.layout import EvalFolder
from cruxtune.inference.generator import Sampling
from cruxtune.inference.local.generator import LocalGenerator


@contextmanager
def scripted_replies(sequences):
    """The nth prompt must begin the nth sequence, and gets its rest. Yields the prompts sent."""
    sent = []

    def run(self, requests):
        for request in requests:
            sent.append(request.prompt)
            whole, length = sequences[request.index], len(request.prompt)
            assert whole[:length] == request.prompt
            starts = (whole[length:end] for end in range(length + 1, len(whole) + 1))
            ends = [done for s in starts if (done := request.finisher.finish(s, request.limit))]
            assert ends, "The generator would write on past the end of the turn."
            yield request, 0, ends[0]

    with patch.object(LocalGenerator, "_run", run):
        yield sent


def benchmark_of(samples, folder):
    """The arguments of an `Evaluation` after its task."""
    return Benchmark("own", tuple(samples)), Sampling(max_new_tokens=1024), EvalFolder(folder)
