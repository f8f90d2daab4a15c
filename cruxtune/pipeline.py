"""The stages in order, and which are already done.

    data  ->  decontam  ->  train (evaluating as it goes)  ->  report

A run with a teacher has one more stage, between decontam and train.

Each stage reads files and writes files. It is skipped when a hash of its settings and inputs
says that its folder already holds the result, and otherwise resumes from what is there.
"""

import logging
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, get_args

from cruxtune.analysis.recovery import losses, restore_scores
from cruxtune.analysis.report import report, report_is_current
from cruxtune.core.config.data import is_weight
from cruxtune.core.config.load import load_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.files import hash_file
from cruxtune.core.ranks import launched_ranks, leading, wait_for_leader
from cruxtune.core.run_folder.checksums import has_changed
from cruxtune.core.run_folder.integrity import (
    check_results,
    clear_leftovers,
    drop_dangling_links,
    is_complete,
)
from cruxtune.core.run_folder.layout import (
    DATA_RESULTS,
    DECONTAM_RESULTS,
    REPLAY,
    SETTINGS,
    TEACHER_RESULTS,
    TEXTS,
    RunFolder,
)
from cruxtune.core.run_folder.provenance import (
    check_folder,
    record_hashes,
    record_launch,
    teacher_has_replied,
)
from cruxtune.core.run_folder.stages import (
    Settings,
    claim,
    exclusive,
    has_begun,
    has_ended,
    run_stage,
)
from cruxtune.data_prep.coverage import add_coverage, read_target
from cruxtune.data_prep.run_benchmark import choose_benchmark, holds_benchmark, named_benchmark
from cruxtune.data_prep.stage import build_data, build_shards, data_settings, log_rejections
from cruxtune.eval_hooks.tasks.code_writing import tracked
from cruxtune.eval_hooks.training import benchmarks
from cruxtune.eval_hooks.training.selection import check_selection
from cruxtune.inference.sources import find_model
from cruxtune.runs import extension
from cruxtune.runs.splitting import decontaminate_and_split, eval_settings
from cruxtune.sandbox.pool import Sandbox
from cruxtune.teacher.replies import is_answered
from cruxtune.teacher.settings import check_reuse, check_teacher, weights_setting
from cruxtune.teacher.stage import answer_share, collect_reasoning
from cruxtune.train.checkpoint import checkpoints

log = logging.getLogger(__name__)

Stage = Literal["data", "decontam", "teacher", "train", "report"]
STAGES: tuple[Stage, ...] = get_args(Stage)
SECTIONS: dict[Stage, tuple[str, ...]] = {
    "data": ("data",),
    "decontam": ("plant", "decontam", "split"),
    "teacher": ("teacher",),
    "train": ("seed", "model", "train", "reward", "eval"),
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
    stages = _stages_until(until, settings)
    ranks = launched_ranks()
    if ranks is None or ranks.rank == 0:
        with leading(folder.root):
            lead(settings, folder, stages)
    elif "train" in stages:
        _follow(settings, folder)
    return folder.root


def lead(
    config: Config,
    folder: RunFolder,
    stages: tuple[Stage, ...] = STAGES,
    *,
    before_training: Callable[[Settings], object] = lambda settings: None,
) -> None:
    """The first rank's part, which is all of a run that no launcher started."""
    stages = _own_stages(stages, config)
    to_do = _unfinished(config, folder, stages)
    pipeline = _Pipeline(config, folder, will_train="train" in to_do)
    if "teacher" in to_do and not is_answered(folder.teacher):
        check_teacher(config.teacher)
    with exclusive(folder.root):
        _tidy(folder)
        if to_do or pipeline.extension or not pipeline.is_recorded():
            pipeline.record_launch()
        pipeline.data()
        if "decontam" in stages:
            pipeline.decontam()
        if "teacher" in stages:
            pipeline.teacher()
        if "train" in stages:
            restore_scores(folder)
            before_training(pipeline.train_settings)
            pipeline.train()
        if "report" in stages:
            _report(folder)


def _report(folder: RunFolder) -> None:
    if not report_is_current(folder):
        report(folder.root)
        return
    # The page is kept, since it may hold what can no longer be drawn.
    for sentence in losses(folder):
        log.warning(sentence)


def _tidy(folder: RunFolder) -> None:
    """Remove what a killed command or a careless copy has left."""
    drop_dangling_links(folder)
    clear_leftovers(folder)
    if has_ended(folder.train):
        checkpoints.clear_leftovers(folder)
        if has_changed(folder.examples):
            log.warning("%s was cut short or changed. It is not needed any more.", folder.examples)


def _follow(config: Config, folder: RunFolder) -> None:
    """The other ranks join in for training only."""
    wait_for_leader(folder.root, lambda: has_begun(folder.train))
    wait_for_leader(folder.root, lambda: not extension.awaits_extension(config, folder))
    check_folder(folder, config)
    if not has_ended(folder.train):
        _train(config, folder)


class _Pipeline:
    """One run's stages. Making it finds all that is wrong with the request, and writes nothing."""

    def __init__(self, config: Config, folder: RunFolder, *, will_train: bool = False) -> None:
        self.folder = folder
        self.extension = extension.find_extension(config, folder)
        self._begun = check_folder(folder, self.extension.before if self.extension else config)
        check_results(folder)
        source = data_settings(config.data)
        self._code = tracked.load_tracked(config.eval.code, folder if self._begun else None)
        self._others = benchmarks.load_benchmarks(config.eval, folder if self._begun else None)
        if will_train:
            check_training(config)
            tracked.check_machine(config.eval)
        self.config, self.benchmark = choose_benchmark(config, folder, self._begun)
        if not self._begun:
            check_selection(config.eval, self._others, self.benchmark)
        self.data_settings = {**source, "benchmark": self.benchmark.hash}
        # The config can be the same while an imported file or the model's weights are not.
        if has_begun(folder.data):
            claim(folder.data, self.data_settings)
        is_taught = not config.teacher.model or is_complete(folder.teacher, "teacher")
        if has_begun(folder.train) and is_complete(folder.decontam, "decontam") and is_taught:
            extension.check_inputs(folder, self.train_settings)

    def data(self) -> None:
        config, out = self.config, self.folder.data
        target = read_target(config.data.coverage) if config.data.coverage else None
        run_stage(
            out,
            self.data_settings,
            lambda: build_data(config.data, out, benchmark=self.benchmark, workers=config.workers),
            files=(*DATA_RESULTS, *[TEXTS] * bool(config.data.mix)),
        )
        log_rejections(out)
        if target:
            add_coverage(out, target)

    def decontam(self) -> None:
        mixed = bool(self.config.data.mix)
        run_stage(
            self.folder.decontam,
            self._settings("decontam", self.folder.samples, *[self.folder.texts] * mixed),
            lambda: decontaminate_and_split(self.config, self.folder, self.benchmark),
            files=(*DECONTAM_RESULTS, *[REPLAY] * mixed),
        )

    def teacher(self) -> None:
        work = partial(collect_reasoning, self.config, self.folder)
        run_stage(self.folder.teacher, self.teacher_settings, work, files=TEACHER_RESULTS)

    def encode(self) -> None:
        from cruxtune.train.preparation import prepare_training

        with exclusive(self.folder.train):
            claim(self.folder.train, self.train_settings)
            prepare_training(self.config, self.folder)

    def train(self) -> None:
        if not has_ended(self.folder.train):
            tracked.settle_ahead(self._code, self.config.eval, self.folder, self.config.workers)
        run_stage(self.folder.train, self.train_settings, lambda: _train(self.config, self.folder))

    def record_launch(self) -> None:
        if not teacher_has_replied(self.folder):
            (self.folder.teacher / SETTINGS).unlink(missing_ok=True)  # It may have been corrected.
        with Sandbox(1) as sandbox:
            if self.extension:
                self._begun = extension.extend(self.extension, self.config, self.folder)
            record_launch(self.folder, self.config, self.benchmark, sandbox.level, self._begun)
        tracked.keep_copies(self._code, self.folder)
        benchmarks.keep_copies(self._others, self.config.eval, self.folder)

    def is_recorded(self) -> bool:
        folder, wanted = self.folder, self.config.eval
        has_copy = folder.provenance.exists() and holds_benchmark(folder)
        return has_copy and benchmarks.holds_copies(wanted, folder)

    @property
    def teacher_settings(self) -> Settings:
        folder, wanted = self.folder, self.config.teacher
        settings = self._settings("teacher", folder.train_samples, folder.heldout_samples)
        settings |= weights_setting(wanted, folder)
        if not is_answered(folder.teacher):
            check_reuse(wanted, settings)
        return settings

    @cached_property
    def train_settings(self) -> Settings:
        splits = (self.folder.train_samples, self.folder.heldout_samples)
        replay = [self.folder.replay] if self.config.data.mix else []
        taught = [self.folder.taught_samples] if self.config.teacher.model else []
        settings = self._settings("train", *splits, *replay, *taught)
        if not self.config.model.from_scratch:
            model = find_model(self.config.model.name, self.config.model.revision)
            settings["model.revision" if model.commit else "model weights"] = model.fingerprint()
        return settings

    def _settings(self, stage: Stage, *inputs: Path) -> dict[str, Any]:
        hashes = {str(path.relative_to(self.folder.root)): hash_file(path) for path in inputs}
        hashes |= {f"code benchmark {code.name}": code.hash for code in self._code}
        hashes |= {f"benchmark {other.name}": other.hash for other in self._others}
        record_hashes(self.folder, hashes)
        return {**own_settings(self.config, stage), **hashes, "benchmark": self.benchmark.hash}


def own_settings(config: Config, stage: Stage) -> dict[str, Any]:
    """The settings that change the result of `stage`, given the files that it reads."""
    essentials = config.essentials().items()
    own = {key: value for key, value in essentials if _section(key) in SECTIONS[stage]}
    if stage == "teacher":
        return own | {"train.formats": list(config.train.formats)}
    return own | eval_settings(config) if stage == "decontam" else own


def _section(key: str) -> str:
    """A mixture's weights are read in training, so runs that differ in them share their data."""
    return "train" if is_weight(key) else key.split(".")[0]


def preview(config: Config, out: Path | None, until: Stage) -> list[Stage]:
    """The stages that `run` would do. Writes nothing, and needs neither the model nor its GPUs."""
    stages = _stages_until(until, config)
    data_settings(config.data)
    begun = RunFolder(out) if out and is_begun(config, RunFolder(out)) else None
    others = benchmarks.load_benchmarks(config.eval, begun)
    check_selection(config.eval, others, named_benchmark(config))
    tracked.load_tracked(config.eval.code, RunFolder(out) if out else None)
    if out is None:
        return list(stages)
    check_results(RunFolder(out))
    return _unfinished(config, RunFolder(out), stages)


def is_begun(config: Config, folder: RunFolder, command: str = "run") -> bool:
    """Refuse a folder that `config` can neither begin, resume nor make longer."""
    return bool(extension.find_extension(config, folder, command) or check_folder(folder, config))


def prepare(config: Config, folder: RunFolder) -> None:
    """Tie the folder to its config and benchmark, so that jobs with no network can take over."""
    pipeline = _Pipeline(config, folder)
    drop_dangling_links(folder)
    if pipeline.extension or not has_ended(folder.train):
        _check_quantization(config)
        if config.teacher.model and not is_answered(folder.teacher):
            check_teacher(config.teacher)
        pipeline.record_launch()
    claim(folder.data, pipeline.data_settings)


def run_data_part(config: Config, folder: RunFolder, part: int, parts: int) -> None:
    """Do one share of the data stage while other jobs do theirs. `run` then merges the shares."""
    if check_folder(folder, config) is None:
        prepare(config, folder)
    with exclusive(folder.data, shared=True):
        build_shards(config.data, folder.data, part=part, parts=parts, workers=config.workers)


def run_teacher_part(config: Config, folder: RunFolder, part: int, parts: int) -> None:
    """Ask one share of the teacher's questions. `run` then verifies the replies of all shares."""
    with exclusive(folder.teacher, shared=True):
        claim(folder.teacher, _Pipeline(config, folder).teacher_settings)
        answer_share(config, folder, part, parts)


def encode(config: Config, folder: RunFolder) -> None:
    """Do all that comes before the first step and needs no GPU. `run` then trains at once."""
    lead(config, folder, STAGES[: STAGES.index("train")])
    if not has_ended(folder.train):
        with exclusive(folder.root):
            _Pipeline(config, folder).encode()


def is_encoded(folder: RunFolder) -> bool:
    """Whether `encode` has nothing left to write."""
    files = (folder.examples, folder.seen_samples, folder.train_summary)
    return has_ended(folder.train) or all(file.exists() for file in files)


def _stages_until(until: Stage, config: Config) -> tuple[Stage, ...]:
    if until not in STAGES:
        raise InputError(f"There is no stage '{until}'. {suggest(until, STAGES)}")
    if until == "teacher" and not config.teacher.model:
        raise InputError("This run has no teacher stage. Set teacher.model, or stop at decontam.")
    return _own_stages(STAGES[: STAGES.index(until) + 1], config)


def _own_stages(stages: tuple[Stage, ...], config: Config) -> tuple[Stage, ...]:
    return tuple(stage for stage in stages if stage != "teacher" or config.teacher.model)


def _unfinished(config: Config, folder: RunFolder, stages: tuple[Stage, ...]) -> list[Stage]:
    def is_finished(stage: Stage) -> bool:
        if stage in ("train", "report") and extension.awaits_extension(config, folder):
            return False
        if stage == "report":
            return report_is_current(folder)
        return is_complete(folder.root / stage, stage)

    return [stage for stage in stages if not is_finished(stage)]


# Those below import torch, which takes seconds, so they do it only when there is training to do.


def check_training(config: Config) -> None:
    from cruxtune.inference.models import check_model
    from cruxtune.train.chat_check import check_chat
    from cruxtune.train.planning.plan import check_plan

    check_plan(config)
    if not config.model.from_scratch:
        check_model(config.model)
        check_chat(config)
    _check_quantization(config)


def _check_quantization(config: Config) -> None:
    if config.train.is_quantized:
        from cruxtune.inference.quantization import check_quantizable

        check_quantizable(find_model(config.model.name, config.model.revision))


def _train(config: Config, folder: RunFolder) -> None:
    from cruxtune.train.distributed.launch import train

    train(config, folder)
