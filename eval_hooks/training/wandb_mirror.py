"""Mirror `metrics.jsonl` to Weights & Biases, without ever letting that stop the work."""

import logging
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any

from cruxtune.core.config.tracking import WandbConfig
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.training.items import Items

log = logging.getLogger(__name__)

# How long the server is waited for. In between, nothing waits for it.
START_SECONDS = 30.0
FINISH_SECONDS = 120.0

TABLE_COLUMNS = ["id", "code", "input", "output", "answer", "verdict"]


class WandbMirror:
    """One wandb run for a run folder, however often it is restarted.

    Two processes cannot log to one run offline, so the watcher has a `role` of its own, which
    gives it a second run in the same group.
    """

    def __init__(
        self,
        config: WandbConfig,
        folder: RunFolder,
        items: Items,
        *,
        settings: Mapping[str, Any] | None = None,
        role: str = "train",
    ) -> None:
        self._config = config
        self._folder = folder
        self._items = items
        self._settings = dict(settings or {})
        self._role = role
        self._run: Any = None
        self._first_step = 0

    def open(self, history: Iterable[Metric]) -> None:
        """Start or resume the run, and send what it lacks of `history`."""
        if self._config.mode == "disabled":
            return
        with self._surviving_failure():
            self._run = self._connect()
            self._first_step = self._run.step
        self.send(history)

    def send(self, metrics: Iterable[Metric]) -> None:
        """`metrics` come in order of step. wandb keeps the first record of a step that it has."""
        if self._run is None:
            return
        with self._surviving_failure():
            for step, rows in groupby(metrics, lambda metric: metric.step):
                if step >= self._first_step:
                    self._run.log(dict(self._entries(rows)), step=step)

    def close(self) -> None:
        if self._run is not None:
            with self._surviving_failure():
                self._run.finish()
            self._run = None

    def _connect(self) -> Any:
        import wandb

        if self._config.mode == "online":
            try:
                # With no mode given, WANDB_MODE and `wandb offline` are still obeyed.
                return self._start(resume="allow")
            except Exception as error:
                log.warning(
                    "wandb cannot be reached (%s). Logging offline; upload that later with "
                    "`wandb sync %s`.",
                    _first_line(error),
                    self._folder.wandb / "latest-run",
                )
                # wandb's service holds on to the id of a run that failed to start.
                if wandb.run is None:
                    with suppress(SystemExit):  # How it reports that the service had crashed.
                        wandb.teardown()
        return self._start(mode="offline")

    def _start(self, **options: Any) -> Any:
        import wandb

        group, label = self._identity(), self._items.labels.get("test")
        name = self._config.name or self._folder.root.resolve().name
        suffix = "" if self._role == "train" else f"-{self._role}"
        return wandb.init(
            id=group + suffix,
            name=name + suffix,
            group=f"{name}-{group}",
            job_type=self._role,
            project=self._config.project,
            entity=self._config.entity,
            dir=self._folder.root,
            config={**self._settings, "test_split": label and str(label)},
            allow_val_change=True,
            # The user's own `wandb.run`, if there is one, is left alone.
            reinit="create_new",
            settings=wandb.Settings(
                console="off",
                quiet=True,
                login_timeout=START_SECONDS,
                init_timeout=START_SECONDS,
                finish_timeout=FINISH_SECONDS,
            ),
            **options,
        )

    def _identity(self) -> str:
        record = self._folder.wandb_id
        if not record.exists():
            write_json(record, secrets.token_hex(4))
        return str(read_json(record))

    def _entries(self, metrics: Iterable[Metric]) -> Iterator[tuple[str, Any]]:
        for metric in metrics:
            section = f"{metric.split}/{metric.task}" if metric.task else metric.split
            if metric.transfer_benchmark:
                section += f"/{metric.transfer_benchmark}"
            name = f"{section}/{metric.metric}"
            yield name, metric.value
            if metric.low is not None:
                yield f"intervals/{name}/low", metric.low
                yield f"intervals/{name}/high", metric.high
            if metric.split != "transfer" and metric.task and metric.metric == "pass@1":
                yield from self._table(metric.step, metric.split, metric.task)

    def _table(self, step: int, split: str, task: str) -> Iterator[tuple[str, Any]]:
        import wandb

        path = self._folder.scored(step, split, task)
        samples = self._items.splits.get(split, ())[: self._config.table_rows]
        if samples and path.exists():
            scored = read_scored(path)
            verdicts = scored.verdicts[scored.rules]
            rows = [
                [s.id, s.code, s.input, s.output, scored.answers[s.id][0], verdicts[s.id][0]]
                for s in samples
            ]
            yield f"samples/{split}/{task}", wandb.Table(columns=[*TABLE_COLUMNS], data=rows)

    @contextmanager
    def _surviving_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._run = None
            log.warning(
                "wandb failed (%s). Going on without it; every number is in %s.",
                _first_line(error),
                self._folder.metrics,
            )


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
