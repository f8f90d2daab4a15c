"""The section on a run's teacher: its yield, and some of the reasoning that was kept."""

from itertools import islice

from cruxtune.analysis.page.parts import Block, Cell, Code, Section, Table
from cruxtune.analysis.teacher_yield import trained_sentence, yield_tables
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.formats.assertion import tagged_problem
from cruxtune.formats.reasoning import SOLUTIONS
from cruxtune.io.samples import read_samples

_SHOWN_SAMPLES = 3
_SHOWN_CHARACTERS = 3000


def teacher_section(folder: RunFolder) -> Section | None:
    blocks: list[Block] = [*yield_tables(folder)]
    if not blocks:
        return None
    if sentence := trained_sentence(folder):
        blocks.append(sentence)
    if folder.taught_samples.exists():
        blocks.append(Section("Some of its reasoning", [_examples(folder)], folded=True))
    return Section("Teacher", blocks)


def _examples(folder: RunFolder) -> Table:
    rows: list[list[Cell]] = [
        [
            Code(tagged_problem(sample, task)),
            Code(solution["reasoning"][:_SHOWN_CHARACTERS]),
            Code(solution["answer"]),
        ]
        for sample in islice(read_samples(folder.taught_samples), _SHOWN_SAMPLES)
        for task, solution in sample.extra[SOLUTIONS].items()
    ]
    caption = "The first samples of teacher/samples.jsonl. Execution checks only the answer."
    return Table("teacher-examples", ["question", "reasoning", "answer"], rows, caption)
