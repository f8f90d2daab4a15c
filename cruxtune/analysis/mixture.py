"""What a run took from each source of its mixture, and how well it does on each."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass
from itertools import compress

from cruxtune.analysis.page.parts import Cell, Table
from cruxtune.analysis.plateau.history import History, Part, evaluated_samples
from cruxtune.core.config.tree import Config
from cruxtune.core.files import read_json
from cruxtune.core.mixture import SOURCE, apportion
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.token_budget import settle_steps
from cruxtune.core.statistics import Estimate, estimate_gain, estimate_mean
from cruxtune.core.types import PredictionTask, Split


@dataclass(frozen=True)
class TrainedSource:
    name: str
    weight: float
    """In percent, as are the shares."""
    share: float
    supervised_share: float
    """Of the tokens that carry loss, going by the mean of the source's examples."""
    examples: int
    """Those trained on, counted once for each epoch."""
    epochs: float


@dataclass(frozen=True)
class SourceAccuracy:
    name: str
    task: PredictionTask
    before: Estimate
    after: Estimate
    gain: Estimate


def mixed_config(folder: RunFolder) -> Config | None:
    """The run's config, if it has a mixture."""
    stored = read_provenance(folder)["launches"][-1]["config"]
    return Config.model_validate(stored) if stored["data"].get("mix") else None


def steps_taken(config: Config, folder: RunFolder) -> int:
    """Of fine-tuning, which may have stopped early or be under way."""
    reached = [*(row.step for row in read_metrics(folder.metrics)), *folder.checkpoint_folders()]
    return min(max(reached, default=0), settle_steps(config, folder).train.max_steps)


def trained_sources(config: Config, folder: RunFolder) -> list[TrainedSource]:
    """Empty before the first step."""
    if not (folder.train_summary.exists() and (steps := steps_taken(config, folder))):
        return []
    encoded, total = read_json(folder.train_summary)["sources"], steps * config.train.batch_size
    taken = apportion(total, config.data.weights)
    epochs = {name: count / max(encoded[name]["examples"], 1) for name, count in taken.items()}
    supervised = {name: epochs[name] * encoded[name]["supervised_tokens"] for name in taken}
    return [
        TrainedSource(
            name,
            weight=100 * share,
            share=100 * taken[name] / total,
            supervised_share=100 * supervised[name] / sum(supervised.values()),
            examples=taken[name],
            epochs=epochs[name],
        )
        for name, share in config.data.shares.items()
    ]


def source_accuracies(
    folder: RunFolder, split: Split, histories: Mapping[Part, History]
) -> Iterator[SourceAccuracy]:
    """pass@1 at the first and the last evaluated step, for each source that has items."""
    for (name, task), history in source_histories(folder, split, histories).items():
        before, after, functions = history.scores[:, 0], history.scores[:, -1], history.functions
        means = estimate_mean(before, functions), estimate_mean(after, functions)
        yield SourceAccuracy(name, task, *means, estimate_gain(before, after, functions))


def source_histories(
    folder: RunFolder, split: Split, histories: Mapping[Part, History]
) -> dict[tuple[str, PredictionTask], History]:
    """The split's items, by their source and task."""
    samples, found = evaluated_samples(folder, split, histories), {}
    for (scored_split, task), history in histories.items():
        if scored_split != split or not samples:
            continue
        sources = [samples[item].extra[SOURCE] for item in history.items]
        for name in sorted(set(sources)):
            own = [source == name for source in sources]
            items, functions = compress(history.items, own), compress(history.functions, own)
            found[name, task] = History(
                history.steps, (*items,), (*functions,), history.scores[own]
            )
    return found


def mixture_table(folder: RunFolder, histories: Mapping[Part, History]) -> Table | None:
    """A row for each source, for the page and the terminal alike."""
    if not ((config := mixed_config(folder)) and (trained := trained_sources(config, folder))):
        return None
    heldout = {(a.name, a.task): a.after for a in source_accuracies(folder, "heldout", histories)}
    tasks = list(dict.fromkeys(task for _, task in heldout))
    rows: list[list[Cell]] = [
        [*astuple(one), *(heldout.get((one.name, task)) for task in tasks)] for one in trained
    ]
    header = ["source", "weight", "trained share", "share of the loss", "examples", "epochs"]
    caption = (
        f"What {steps_taken(config, folder):,} steps of fine-tuning took from each source, with "
        "shares in percent. The trained share is of the examples, and the share of the loss is of "
        "the supervised tokens."
    )
    if tasks:
        step = histories["heldout", tasks[0]].steps[-1]
        caption += f" Heldout pass@1 is that of step {step:,}, with its 95% interval."
    header += (f"heldout {task}" for task in tasks)
    return Table("mixture", header, rows, caption, {"epochs": ",.2f"})
