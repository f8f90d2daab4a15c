"""Choose the fixed items on which each split's accuracy is tracked."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value
from cruxtune.core.types import Sample, Split
from cruxtune.eval_hooks.tasks.code_writing.tasks import CodeBenchmark


@dataclass(frozen=True)
class Items:
    splits: Mapping[Split, tuple[Sample, ...]]
    """Only the splits that have items."""
    benchmark: str | None
    """What the test split is, such as `cruxeval` or `cruxeval (subset: 100 of 800)`."""
    code: Sequence[CodeBenchmark] = ()

    def hashes(self) -> dict[str, str]:
        return {
            f"the hash of the {split} items": Benchmark(split, samples).hash[:12]
            for split, samples in self.splits.items()
        } | {f"the hash of {benchmark.name}": benchmark.hash[:12] for benchmark in self.code}


def choose_items(
    train: Iterable[Sample],
    heldout: Iterable[Sample],
    benchmark: Benchmark | None,
    config: EvalConfig,
    *,
    leaked: bool = False,
    code: Sequence[CodeBenchmark] = (),
) -> Items:
    """`leaked` says that the benchmark's functions were put in the training data on purpose."""
    seed = config.subset_seed
    splits: dict[Split, tuple[Sample, ...]] = {
        "train": subset(train, config.train_items, seed),
        "heldout": subset(heldout, config.heldout_items, seed),
        "test": subset(benchmark.samples if benchmark else (), config.test_items, seed),
    }
    for split, samples in splits.items():
        _refuse_repeated_ids(split, samples)
    return Items(
        {split: samples for split, samples in splits.items() if samples},
        _label(benchmark, len(splits["test"]), leaked) if benchmark else None,
        code,
    )


def subset(samples: Iterable[Sample], count: int | None, seed: int) -> tuple[Sample, ...]:
    """`count` of `samples`, in their order, from as many functions as there are.

    Samples of one function tend to pass or fail together, so more functions give a tighter
    interval. The choice goes by hashes: a larger subset contains a smaller one.
    """
    pool = list(samples)
    shuffled = sorted(range(len(pool)), key=lambda index: hash_value([seed, pool[index].id]))
    taken: Counter[str] = Counter()
    turn = {}
    for index in shuffled:
        turn[index] = taken[pool[index].code]
        taken[pool[index].code] += 1
    chosen = sorted(shuffled, key=turn.__getitem__)[:count]
    return tuple(pool[index] for index in sorted(chosen))


def _refuse_repeated_ids(split: Split, samples: Iterable[Sample]) -> None:
    for name, count in Counter(sample.id for sample in samples).items():
        if count > 1:
            raise InputError(
                f"{count} samples of the {split} split have the id '{name}'. "
                "Answers are filed by id, so give each sample its own."
            )


def _label(benchmark: Benchmark, count: int, leaked: bool) -> str:
    notes = []
    if count < len(benchmark.samples):
        notes.append(f"subset: {count} of {len(benchmark.samples)}")
    if leaked:
        notes.append("leak run")
    return f"{benchmark.name} ({'; '.join(notes)})" if notes else benchmark.name
