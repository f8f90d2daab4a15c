"""The stages in order, and which are already done.

    data  ->  decontam  ->  train (evaluating as it goes)  ->  report

Each stage reads files and writes files. It is skipped when a hash of its settings and inputs
says that its folder already holds the result, and otherwise resumes from what is there.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal, get_args

from cruxtune.analysis.report import report, report_is_current
from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import hash_file, write_json, write_jsonl
from cruxtune.core.layout import RunFolder
from cruxtune.core.provenance import check_folder, record_hashes, record_launch
from cruxtune.core.ranks import launched_ranks, leading, wait_for_leader
from cruxtune.core.samples import read_samples
from cruxtune.core.stages import Settings, claim, exclusive, has_begun, has_ended, run_stage
from cruxtune.data_prep.leak import leak_samples
from cruxtune.data_prep.run_benchmark import choose_benchmark, named_benchmark
from cruxtune.data_prep.splits import choose_heldout
from cruxtune.data_prep.stage import build_data, build_shards, data_settings
from cruxtune.decontam.duplicates import resembling
from cruxtune.decontam.stage import remove_matches
from cruxtune.inference.sources import find_model
from cruxtune.sandbox.pool import Sandbox

Stage = Literal["data", "decontam", "train", "report"]
STAGES: tuple[Stage, ...] = get_args(Stage)
SECTIONS: dict[Stage, tuple[str, ...]] = {
    "data": ("data",),
    "decontam": ("decontam", "split"),
    "train": ("seed", "model", "train", "eval"),
}
"""The parts of the config that each stage reads."""


def run(
    config: str | Path,
    out: str | Path,
    *,
    overrides: Iterable[str] = (),
    until: Stage = "report",
) -> Path:
    """Take a preset or a YAML file through the stages up to `until`, and return the run folder.

    Called again, it carries on from where it stopped. Under torchrun or srun, call it on every
    rank. `overrides` are `key=value` strings, as on the command line.
    """
    settings, folder = load_config(config, overrides), RunFolder(Path(out))
    stages = _stages_until(until)
    ranks = launched_ranks()
    if ranks is None or ranks.rank == 0:
        with leading(folder.root):
            _lead(settings, folder, stages)
    elif "train" in stages:
        _follow(settings, folder)
    return folder.root


def _lead(config: Config, folder: RunFolder, stages: tuple[Stage, ...]) -> None:
    # All that can be wrong with the request is found before anything is written.
    begun = check_folder(folder, config)
    to_do = _unfinished(folder, stages)
    source = data_settings(config.data)
    if "train" in to_do:
        check_training(config)
    config, benchmark = choose_benchmark(config, folder, begun)

    with exclusive(folder.root):
        if to_do:
            _record_launch(config, folder, benchmark, begun)
        line = _Line(config, folder, benchmark)
        line.data(source)
        if "decontam" in stages:
            line.decontam()
        if "train" in stages:
            line.train()
        if "report" in stages and not report_is_current(folder):
            report(folder.root)


def _follow(config: Config, folder: RunFolder) -> None:
    """The other ranks join in for training only."""
    wait_for_leader(folder.root, lambda: has_begun(folder.train))
    check_folder(folder, config)
    if not has_ended(folder.train):
        _train(config, folder)


def prepare(config: Config, folder: RunFolder) -> None:
    """Tie the folder to its config and benchmark, so that jobs with no network can take over."""
    begun = check_folder(folder, config)
    source = data_settings(config.data)
    config, benchmark = choose_benchmark(config, folder, begun)
    if not has_ended(folder.train):
        _record_launch(config, folder, benchmark, begun)
    line = _Line(config, folder, benchmark)
    claim(folder.data, line.data_settings(source))
    if has_begun(folder.train):
        claim(folder.train, line.train_settings())


def run_data_part(config: Config, folder: RunFolder, part: int, parts: int) -> None:
    """Do one share of the data stage while other jobs do theirs. `run` then merges the shares."""
    if check_folder(folder, config) is None:
        prepare(config, folder)
    with exclusive(folder.data, shared=True):
        build_shards(config.data, folder.data, part=part, parts=parts, workers=config.workers)


def _record_launch(
    config: Config, folder: RunFolder, benchmark: Benchmark, begun: dict[str, Any] | None
) -> None:
    with Sandbox(1) as sandbox:
        record_launch(folder, config, benchmark, sandbox.level, begun)


@dataclass(frozen=True)
class _Line:
    config: Config
    folder: RunFolder
    benchmark: Benchmark

    def data(self, source: Settings) -> None:
        config, out = self.config, self.folder.data
        run_stage(
            out,
            self.data_settings(source),
            lambda: build_data(config.data, out, benchmark=self.benchmark, workers=config.workers),
        )

    def decontam(self) -> None:
        settings = self._settings("decontam", self.folder.samples)
        run_stage(self.folder.decontam, settings, self._decontaminate_and_split)

    def train(self) -> None:
        config, folder = self.config, self.folder
        run_stage(folder.train, self.train_settings(), lambda: _train(config, folder))

    def data_settings(self, source: Settings) -> Settings:
        return {**source, "benchmark": self.benchmark.hash}

    def train_settings(self) -> Settings:
        config, folder = self.config, self.folder
        settings = self._settings("train", folder.train_samples, folder.heldout_samples)
        model = find_model(config.model.name, config.model.revision)
        settings["model.revision" if model.commit else "model weights"] = model.fingerprint()
        return settings

    def _decontaminate_and_split(self) -> None:
        config, folder, workers = self.config, self.folder, self.config.workers
        summary = remove_matches(
            folder.samples, [self.benchmark], config.decontam, folder.decontam, workers=workers
        )
        heldout = choose_heldout(folder.kept, config.split)
        heldout_code = {sample.code for sample in heldout}
        too_close = resembling(
            (sample for sample in read_samples(folder.kept) if sample.code not in heldout_code),
            heldout,
            config.decontam,
            workers=workers,
        )
        clean = summary["kept"] - len(heldout) - len(too_close)
        if clean == 0:
            raise InputError(
                f"Nothing is left to train on: see {folder.decontam}/summary.json. Give more "
                "functions or a weaker decontam.level, with another --out."
            )
        leaked = leak_samples(self.benchmark, clean, config.split, workers=workers)
        training = (
            sample
            for sample in read_samples(folder.kept)
            if sample.code not in heldout_code and sample.id not in too_close
        )
        write_jsonl(folder.train_samples, (sample.to_row() for sample in chain(training, leaked)))
        write_jsonl(folder.heldout_samples, (sample.to_row() for sample in heldout))
        write_json(
            folder.split_summary,
            {
                "train": clean + len(leaked),
                "leaked": len(leaked),
                "heldout": len(heldout),
                "near_heldout": sorted(too_close),
            },
        )

    def _settings(self, stage: Stage, *inputs: Path) -> dict[str, Any]:
        hashes = {str(path.relative_to(self.folder.root)): hash_file(path) for path in inputs}
        record_hashes(self.folder, hashes)
        return {**own_settings(self.config, stage), **hashes, "benchmark": self.benchmark.hash}


def own_settings(config: Config, stage: Stage) -> dict[str, Any]:
    """The settings that change the result of `stage`, given the files that it reads."""
    essentials = config.essentials().items()
    return {key: value for key, value in essentials if key.split(".")[0] in SECTIONS[stage]}


@dataclass(frozen=True)
class Preview:
    config: Config
    to_do: list[Stage]


def preview(
    config: str | Path, out: str | Path | None, *, overrides: Iterable[str], until: Stage
) -> Preview:
    """What `run` would do. Writes nothing, and needs neither the hub nor the hardware."""
    settings, stages = load_config(config, overrides), _stages_until(until)
    data_settings(settings.data)
    named_benchmark(settings)
    if out is None:
        return Preview(settings, list(stages))
    folder = RunFolder(Path(out))
    check_folder(folder, settings)
    return Preview(settings, _unfinished(folder, stages))


def _stages_until(until: Stage) -> tuple[Stage, ...]:
    if until not in STAGES:
        raise InputError(f"There is no stage '{until}'. {suggest(until, STAGES)}")
    return STAGES[: STAGES.index(until) + 1]


def _unfinished(folder: RunFolder, stages: tuple[Stage, ...]) -> list[Stage]:
    return [
        stage
        for stage in stages
        if not (report_is_current(folder) if stage == "report" else has_ended(folder.root / stage))
    ]


# The two below import torch, which takes seconds, so they do it only when there is training to do.


def check_training(config: Config) -> None:
    from cruxtune.inference.models import check_model
    from cruxtune.train.plan import check_plan

    check_plan(config)
    check_model(config.model)


def _train(config: Config, folder: RunFolder) -> None:
    from cruxtune.train.launch import train

    train(config, folder)
