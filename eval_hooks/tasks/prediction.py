"""Ask a model to predict a benchmark's inputs or outputs, and score its answers."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_value, read_json
from cruxtune.core.run_folder.stages import Settings, refuse_changes, run_stage
from cruxtune.core.types import PREDICTION_TASKS, PredictionTask
from cruxtune.eval_hooks.scoring.predictions import score_generations
from cruxtune.eval_hooks.scoring.rules import Rules
from cruxtune.eval_hooks.scoring.verdicts import Scored, read_scored
from cruxtune.eval_hooks.tasks.journal import JOURNAL, collect_replies, keep_replies
from cruxtune.eval_hooks.tasks.replies import Reply, stream_replies
from cruxtune.eval_hooks.traced import measure_traces
from cruxtune.formats.prompt_styles import PromptStyle
from cruxtune.inference.generator import Generator, Sampling
from cruxtune.sandbox.pool import Sandbox

_RESULTS = ("generations.json", "scored.json")


@dataclass(frozen=True)
class Prediction:
    generator: Callable[[], Generator]
    items: Benchmark
    style: PromptStyle
    sampling: Sampling
    rules: Rules
    workers: int | None

    def settings(self, model: Settings, prompt: str | Path) -> Settings:
        """Those that both tasks share."""
        return {
            **model,
            **{key: value for key, value in asdict(self.sampling).items() if key != "stop"},
            "benchmark": self.items.hash[:16],
            "prompt": "template" if Path(prompt).is_file() else str(prompt),
            "chat": self.style.chat,
            "rules": self.rules,
        }

    def hash_prompts(self, task: PredictionTask) -> str:
        return hash_value([self.style.render(sample, task) for sample in self.items.samples])[:16]

    def run(self, task: PredictionTask, folder: Path, settings: Settings, prompts: str) -> Scored:
        own = {**settings, "task": task, "prompts": prompts}
        run_stage(folder, own, partial(self._work, task, folder), files=_RESULTS)
        return read_scored(folder / "scored.json")

    def _work(self, task: PredictionTask, folder: Path) -> None:
        samples = {sample.id: sample for sample in self.items.samples}

        def ask(ids: list[str]) -> Iterator[tuple[str, list[Reply]]]:
            left = [samples[item] for item in ids]
            stream = stream_replies(self.generator(), left, task, self.sampling, self.style)
            return ((sample.id, drawn) for sample, drawn in stream)

        replies = collect_replies(folder, list(samples), ask, f"{task} prediction")
        answers = keep_replies(folder, replies)
        with Sandbox(self.workers) as sandbox:
            score_generations(
                answers,
                self.items.samples,
                task,
                rules=self.rules,
                sandbox=sandbox,
                benchmark=self.items.name,
            ).write(folder / "scored.json")
            if self.style.traced:
                measure_traces(folder, self.items.samples, task, sandbox)


def refuse_other_work(out: Path, settings: Settings) -> None:
    """Both tasks of a folder are of one evaluation, even when they are asked for one at a time."""
    for folder in (out / task for task in PREDICTION_TASKS):
        if (folder / "settings.json").is_file():
            before = read_json(folder / "settings.json")
            shared = {key: before[key] for key in before if key not in ("task", "prompts")}
            refuse_changes(out, shared, settings)
        elif any((folder / name).exists() for name in (JOURNAL, *_RESULTS)):
            raise InputError(f"{folder} holds results from elsewhere. Choose another --out.")
