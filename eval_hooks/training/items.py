"""Choose the fixed items on which each split's accuracy is tracked."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cruxtune.core.benchmark import Benchmark, subset
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import InputError
from cruxtune.core.label import Label
from cruxtune.core.types import Sample, Split
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem


@dataclass(frozen=True)
class Items:
    splits: Mapping[Split, tuple[Sample, ...]]
    """Only the splits that have items."""
    label: Label | None
    """What the test split is."""
    code: Sequence[Benchmark[Problem]] = ()

    def of(self, split: Split) -> Benchmark:
        label = self.label if split == "test" and self.label else Label(split)
        return Benchmark(label.name, self.splits[split], label.facts)

    def hashes(self) -> dict[str, str]:
        return {
            f"the hash of the {split} items": self.of(split).hash[:12] for split in self.splits
        } | {f"the hash of {benchmark.name}": benchmark.hash[:12] for benchmark in self.code}


def choose_items(
    train: Iterable[Sample],
    heldout: Iterable[Sample],
    benchmark: Benchmark | None,
    config: EvalConfig,
    *,
    leaked: bool = False,
    code: Sequence[Benchmark[Problem]] = (),
) -> Items:
    """`leaked` says that the benchmark's functions were put in the training data on purpose."""
    seed, label = config.subset_seed, None
    if benchmark:
        benchmark = benchmark.subset(config.test_items, seed)
        label = Label(benchmark.name, replace(benchmark.facts, leak=leaked))
    splits: dict[Split, tuple[Sample, ...]] = {
        "train": subset(train, config.train_items, seed),
        "heldout": subset(heldout, config.heldout_items, seed),
        "test": benchmark.samples if benchmark else (),
    }
    for split, samples in splits.items():
        _refuse_repeated_ids(split, samples)
    return Items({split: samples for split, samples in splits.items() if samples}, label, code)


def _refuse_repeated_ids(split: Split, samples: Iterable[Sample]) -> None:
    for name, count in Counter(sample.id for sample in samples).items():
        if count > 1:
            raise InputError(
                f"{count} samples of the {split} split have the id '{name}'. "
                "Answers are filed by id, so give each sample its own."
            )
