"""What the teacher is asked: samples of the train split, with their answers left out."""

from dataclasses import dataclass

from cruxtune.core.benchmark import subset
from cruxtune.core.config.tree import Config
from cruxtune.core.files import hash_value
from cruxtune.core.mixture import even_subset
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.few_shot import ChainOfThought
from cruxtune.formats.question import Question
from cruxtune.io.samples import read_samples
from cruxtune.programs.expressions import parse_expression, same_expression
from cruxtune.programs.stated_calls import stated_calls


@dataclass(frozen=True, eq=False)
class TeacherQuestion:
    sample: Sample
    task: PredictionTask
    question: Question

    def key(self, attempt: int) -> str:
        """Names and seeds a reply. The hash tells apart two runs' samples with one id."""
        return f"{self.task}/{self.sample.id}/{hash_value(self.question.prompt)[:12]}/{attempt}"

    @property
    def shows_answer(self) -> bool:
        """Whether a doctest or an assert in the code gives it away. Such a one is not asked."""
        sample = self.sample
        if ">>>" not in sample.code and "assert" not in sample.code:
            return False
        calls = [c for c in stated_calls(sample.code, [sample.function_name]) if c.result]
        if self.task == "output":
            return any(_same(call.call, sample.call) for call in calls)
        return any(_same(str(call.result), sample.output) for call in calls)


def teacher_questions(config: Config, folder: RunFolder) -> list[TeacherQuestion]:
    """In the order of the train split, which has no heldout function and is decontaminated."""
    teacher, samples = config.teacher, list(read_samples(folder.train_samples))
    choose = even_subset if config.data.mix else subset
    chosen = choose(samples, teacher.items or len(samples), teacher.seed)
    style = ChainOfThought(chat=teacher.chat)
    return [
        TeacherQuestion(sample, task, style.ask(sample, task))
        for sample in chosen
        for task in config.train.formats
    ]


def _same(one: str, other: str) -> bool:
    node = parse_expression(one)
    return node is not None and same_expression(node, other)
