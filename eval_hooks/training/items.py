"""Choose the fixed items on which each split's accuracy is tracked."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from cruxtune.core.benchmark import Benchmark, subset
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.errors import InputError
from cruxtune.core.label import Label
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem


@dataclass(frozen=True)
class Items:
    splits: Mapping[str, tuple[Sample, ...]]
    """Only the splits that have items. Each of `eval.benchmarks` is one, under its name."""
    labels: Mapping[str, Label]
    """What each split is that comes from a benchmark."""
    code: Sequence[Benchmark[Problem]] = ()

    def of(self, split: str) -> Benchmark:
        label = self.labels.get(split, Label(split))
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
    others: Sequence[Benchmark] = (),
    code: Sequence[Benchmark[Problem]] = (),
) -> Items:
    """`leaked` says that the benchmark's functions were put in the training data on purpose."""
    seed = config.subset_seed
    asked = {"test": benchmark.subset(config.test_items, seed)} if benchmark else {}
    asked |= {other.name: other.subset(config.benchmark_items, seed) for other in others}
    leaks = {sample.code for sample in benchmark.samples} if benchmark and leaked else set()
    labels = {
        split: Label(one.name, replace(one.facts, leak=any(s.code in leaks for s in one.samples)))
        for split, one in asked.items()
        if one.samples
    }
    splits = {
        "train": subset(train, config.train_items, seed),
        "heldout": subset(heldout, config.heldout_items, seed),
        **{split: one.samples for split, one in asked.items()},
    }
    for split, samples in splits.items():
        _refuse_repeated_ids(split, samples)
    return Items({split: samples for split, samples in splits.items() if samples}, labels, code)


def _refuse_repeated_ids(split: str, samples: Iterable[Sample]) -> None:
    for name, count in Counter(sample.id for sample in samples).items():
        if count > 1:
            raise InputError(
                f"{count} samples of the {split} split have the id '{name}'. "
                "Answers are filed by id, so give each sample its own."
            )
