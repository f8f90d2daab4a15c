"""The trainer callback that tracks accuracy, loss, speed and memory."""

import logging
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.config.tracking import WandbConfig
from cruxtune.core.errors import InputError, StopRequestedError
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import (
    Metric,
    append_metrics,
    read_metrics,
    record_metrics,
    rewind_metrics,
)
from cruxtune.core.run_folder.stages import claim
from cruxtune.core.types import Rejection, Sample
from cruxtune.eval_hooks.tasks.code_writing.tracked import asked_problems, load_tracked
from cruxtune.eval_hooks.training.benchmarks import load_benchmarks
from cruxtune.eval_hooks.training.best_step import (
    best_step,
    evaluated_steps,
    evaluation_unfinished,
    out_of_patience,
)
from cruxtune.eval_hooks.training.collectives import from_first_rank, rank
from cruxtune.eval_hooks.training.generation_mode import preserved_randomness
from cruxtune.eval_hooks.training.items import choose_items
from cruxtune.eval_hooks.training.selection import check_selection
from cruxtune.eval_hooks.training.step_evaluator import StepEvaluator, summarise
from cruxtune.eval_hooks.training.stopwatch import spent_on
from cruxtune.eval_hooks.training.throughput import Speedometer, peak_memory_gib
from cruxtune.eval_hooks.training.wandb_mirror import WandbMirror
from cruxtune.io.benchmarks import load_benchmark
from cruxtune.io.samples import read_user_samples

log = logging.getLogger(__name__)

_LOGGED = (
    *("loss", "reward", "learning_rate", "grad_norm"),
    *("tokens_trained", "tokens_prompted", "tokens_generated"),
)


class TrackingCallback(TrainerCallback):
    """Runs on every rank; only rank 0 writes.

    All that it must remember is in the folder, not in the trainer's state. A step is evaluated
    before its checkpoint is saved. If a stop cuts that short, the restart finishes it first.
    """

    def __init__(self, evaluator: StepEvaluator, mirror: WandbMirror) -> None:
        self._evaluator = evaluator
        self._mirror = mirror
        self._folder = evaluator.folder
        self._config = evaluator.config
        self._speedometer = Speedometer()
        self._logged_step = 0
        self._evaluated_step: int | None = None
        self._cut_short = False

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: Any
    ) -> None:
        step = self._logged_step = state.global_step
        self._evaluated_step = from_first_rank(lambda: self._resume_at(step))
        if self._config.mode == "inline":
            if step and from_first_rank(lambda: evaluation_unfinished(self._folder, step)):
                self._evaluate(step, parts)
                self._stop_if_out_of_patience(step, control)
            elif self._is_due(state):
                self._evaluate(step, parts)
        self._speedometer = Speedometer(state.num_input_tokens_seen)

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: Any
    ) -> None:
        self._speedometer.count_lap()
        if self._is_due(state):
            self._conclude_step(args, state, control, parts)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: Any
    ) -> None:
        # When something else stops training early, this is the last sight of the last weights:
        # by `on_train_end` the trainer may have loaded its best checkpoint over them.
        if control.should_training_stop and self._config.mode == "inline":
            self._evaluate(state.global_step, parts)

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: Any
    ) -> None:
        logs, step = parts["logs"], state.global_step
        if not logs.keys() & {"loss", "reward"} or step <= self._logged_step:
            return
        self._logged_step = step
        self._speedometer.count_lap()
        tokens = state.num_input_tokens_seen or logs.get("num_tokens")
        values = {name: logs.get(name) for name in _LOGGED}
        values["tokens_per_second"] = self._speedometer.read(tokens) if tokens else None
        values["peak_memory_gib"] = peak_memory_gib(args.device)
        if rank() == 0:
            metrics = [
                Metric(step, "train", None, name, float(value))
                for name, value in values.items()
                if value is not None and math.isfinite(value)  # JSON has no infinity.
            ]
            append_metrics(self._folder.metrics, metrics)
            if not self._cut_short:  # wandb would close the step, whose scores are still to come.
                self._mirror.send(metrics)

    def on_save(self, *_: Any, **parts: Any) -> None:
        self._speedometer.skip_lap()

    def on_evaluate(self, *_: Any, **parts: Any) -> None:
        self._speedometer.skip_lap()

    def on_train_end(self, *_: Any, **parts: Any) -> None:
        self._mirror.close()

    def _may_save(self, args: TrainingArguments) -> bool:
        return True

    def _resume_at(self, step: int) -> int | None:
        """Take back the record of later steps. Return `step` if it needs no evaluation."""
        rewind_metrics(self._folder.metrics, step)
        with preserved_randomness():
            self._mirror.open(read_metrics(self._folder.metrics))
        # No checkpoint vouches for the weights of step 0, so the evaluator must see them.
        return step if step and step in evaluated_steps(self._folder) else None

    def _is_due(self, state: TrainerState) -> bool:
        step = state.global_step
        on_schedule = step % self._config.every == 0 or step >= state.max_steps
        return on_schedule and bool(self._evaluator.items.splits)

    def _conclude_step(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        parts: Mapping[str, Any],
    ) -> None:
        if self._config.mode == "watch":
            control.should_save = True
            return
        step = state.global_step
        self._evaluate(step, parts)
        stop = self._stop_if_out_of_patience(step, control)
        if self._may_save(args):
            best = from_first_rank(lambda: best_step(self._folder))
            control.should_save |= stop or best == step
            if args.metric_for_best_model is None:
                state.best_global_step = best  # Spares that checkpoint from rotation.

    def _stop_if_out_of_patience(self, step: int, control: TrainerControl) -> bool:
        best, stop = from_first_rank(
            lambda: (
                best_step(self._folder),
                out_of_patience(self._folder, step, self._config.patience),
            )
        )
        if stop:
            split = self._config.best_by
            log.info("Stopping early: %s pass@1 has not risen since step %d.", split, best)
            control.should_training_stop = True
        return stop

    @spent_on("evaluation")
    def _evaluate(self, step: int, parts: Mapping[str, Any]) -> None:
        if step == self._evaluated_step or not self._evaluator.items.splits:
            return
        try:
            metrics = self._evaluator.evaluate(
                step, parts["model"], parts["processing_class"], parts["optimizer"]
            )
        except StopRequestedError:  # The callback that asked for it comes next, and saves.
            log.info("The evaluation of step %d is cut short. A restart will finish it.", step)
            self._cut_short = True
            return
        if rank() == 0:
            record_metrics(self._folder.metrics, metrics)
            self._mirror.send(metrics)
            log.info(summarise(metrics))
        self._evaluated_step = step
        self._speedometer.skip_lap()


class EvaluationCallback(TrackingCallback):
    """Track CRUXEval accuracy in your own `transformers.Trainer`.

        trainer.add_callback(EvaluationCallback("runs/mine"))

    The trainer needs the tokenizer as its `processing_class`.

    Args:
        out: Where `metrics.jsonl` and `eval/` go. It may be the trainer's `output_dir`.
        benchmark: The test split: a file or a hub id. None takes `CRUXTUNE_BENCHMARK`, else
            CRUXEval on the hub.
        train: Samples that the model is trained on, or a file of them.
        heldout: Samples of other functions, or a file of them. They choose the best checkpoint.
        config: How often to evaluate, on how many items, and how to sample.
        wandb: Whether and where to mirror the metrics.
        seed: Seeds the sampling of answers.
    """

    def __init__(
        self,
        out: str | Path,
        benchmark: str | Path | Benchmark | None = None,
        *,
        train: str | Path | Iterable[Sample] = (),
        heldout: str | Path | Iterable[Sample] = (),
        config: EvalConfig | None = None,
        wandb: WandbConfig | None = None,
        seed: int = 0,
    ) -> None:
        folder, config = RunFolder(Path(out)), config or EvalConfig()
        if folder.provenance.exists():
            raise InputError(f"{out} was made by `cruxtune run`. Give the callback another folder.")
        if config.mode == "watch":
            raise InputError("mode='watch' needs the checkpoints of `cruxtune run`. Use 'inline'.")
        if not isinstance(benchmark, Benchmark):
            benchmark = None if config.test_items == 0 else load_benchmark(benchmark)
        code = asked_problems(load_tracked(config.code), config)
        others = load_benchmarks(config)
        check_selection(config, others, benchmark)
        items = choose_items(
            _samples(train), _samples(heldout), benchmark, config, others=others, code=code
        )
        if config.patience and config.best_by not in items.splits:
            raise InputError("`patience` goes by the heldout split. Pass `heldout=`.")
        super().__init__(
            StepEvaluator(folder, items, config, seed),
            WandbMirror(wandb or WandbConfig(), folder, items, settings=config.model_dump()),
        )

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **parts: Any
    ) -> None:
        if parts["processing_class"] is None:
            raise InputError("Pass the tokenizer to the Trainer as `processing_class=`.")
        if args.fsdp:
            raise InputError("The callback does not support FSDP. Use DeepSpeed or plain DDP.")
        # A script may name `out` by the time of day, and so differently on each rank.
        self._folder = RunFolder(from_first_rank(lambda: self._folder.root))
        self._evaluator = replace(self._evaluator, folder=self._folder)
        settings = {
            **self._config.essentials(),
            **self._evaluator.items.hashes(),
            "seed": self._evaluator.seed,
            # So that a sweep with one `out` for all its runs does not overwrite them.
            "the trainer's learning_rate": args.learning_rate,
            "the trainer's seed": args.seed,
        }
        from_first_rank(lambda: claim(self._folder.eval, settings))
        super().on_train_begin(args, state, control, **parts)

    def _may_save(self, args: TrainingArguments) -> bool:
        return args.save_strategy != "no"


def _samples(source: str | Path | Iterable[Sample]) -> list[Sample]:
    if not isinstance(source, str | Path):
        return list(source)
    samples = []
    for entry in read_user_samples(source):
        if isinstance(entry, Rejection):
            raise InputError(f"{source}, line {entry.line}: {entry.detail}. Mend or delete it.")
        samples.append(entry[1])
    return samples
