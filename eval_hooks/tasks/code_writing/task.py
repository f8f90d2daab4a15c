"""Code writing as a task: ask for a function, and run its tests."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.code_writing import MAX_CODE_TOKENS, CodePrompt
from cruxtune.core.errors import InputError, name_ids
from cruxtune.core.run_folder.layout import AVAILABILITY
from cruxtune.eval_hooks.scoring.generations import Generations
from cruxtune.eval_hooks.scoring.scored_file import CALIBRATED_K
from cruxtune.eval_hooks.scoring.verdicts import CALIBRATED, Judgement, Scored
from cruxtune.eval_hooks.tasks.code_writing.availability import (
    describe_causes,
    find_unavailable,
    settle_availability,
)
from cruxtune.eval_hooks.tasks.code_writing.execution import CODE_VERDICTS, code_sandbox, judge
from cruxtune.eval_hooks.tasks.code_writing.extraction import calibrate, find_program, function_body
from cruxtune.eval_hooks.tasks.code_writing.problems import (
    Problem,
    has_instructions,
    load_code_benchmark,
)
from cruxtune.eval_hooks.tasks.code_writing.solution_files import read_code_generations
from cruxtune.eval_hooks.tasks.protocol import Submission, Task, Unavailable
from cruxtune.formats.question import Question
from cruxtune.sandbox.pool import Sandbox

# Each of these shows that the function is over. Endpoints take no more than four.
_AFTER_FUNCTION = ("\ndef ", "\nclass ", "\nif ", "\nprint(")
_REQUEST = "Write the whole function, with the imports that it needs, in one Python code block."
_FIRST_LOOK = 8


class CodeWriting(Task[Problem]):
    name = "code"
    title = "code writing"
    prompts = get_args(CodePrompt)
    records = (AVAILABILITY,)
    max_new_tokens = MAX_CODE_TOKENS
    sandbox = staticmethod(code_sandbox)

    def load(self, source: str | Path | None) -> Benchmark[Problem]:
        return self.as_asked(load_code_benchmark(source))

    def as_asked(self, benchmark: Benchmark[Problem]) -> Benchmark[Problem]:
        instruct = self.prompt_name == "instruct"
        if instruct and not has_instructions(benchmark):
            raise InputError(f"{benchmark.name} has no instruct prompts. Use --prompt complete.")
        return replace(benchmark, facts=replace(benchmark.facts, instruct=instruct, chat=self.chat))

    def unavailable(
        self, benchmark: Benchmark[Problem], sandbox: Sandbox, home: Path
    ) -> Unavailable:
        return settle_availability(benchmark, sandbox, home / AVAILABILITY)

    def question(self, item: Problem) -> Question:
        """A reply's answer is the whole generation, in which scoring looks for the program."""
        if self.prompt_name == "instruct":
            request = f"{item.instruct_prompt.strip()}\n\n"
            if not self.chat:
                return Question(f"{request}```python\n", _fenced, stop=("\n```",))
        elif self.chat:
            request = f"Finish this code.\n\n```python\n{item.prompt.strip()}\n```\n\n"
        else:
            # Many tokenizers join a line break to the indent after it, so the model writes both.
            return Question(item.prompt.rstrip("\n"), partial(_body, item), stop=_AFTER_FUNCTION)
        return Question(request + _REQUEST, str, chat=True)

    def score(
        self,
        generations: Generations,
        benchmark: Benchmark[Problem],
        unavailable: Unavailable,
        sandbox: Sandbox,
    ) -> Scored:
        """Programs that are the same run once."""
        problems = [problem for problem in benchmark.samples if problem.id not in unavailable]
        if missing := [problem.id for problem in problems if not generations.get(problem.id)]:
            raise InputError(
                f"There are no generations for {name_ids(missing)}. Give each task some."
            )
        found = {p: [find_program(text, p) for text in generations[p.id]] for p in problems}
        plain = {p: [one.source if one else "" for one in found[p]] for p in problems}
        calibrated = {p: [source and calibrate(source, p) for source in plain[p]] for p in problems}
        distinct = [(p, s) for p in problems for s in dict.fromkeys(plain[p] + calibrated[p]) if s]
        judged = dict(zip(distinct, judge(distinct, sandbox, "Running the tests"), strict=True))
        judged |= {(problem, ""): Judgement("no_code") for problem in problems}

        def column(name: str) -> dict[str, dict[str, list[str]]]:
            return {
                rules: {p.id: [getattr(judged[p, s], name) for s in sources[p]] for p in problems}
                for rules, sources in (("strict", plain), (CALIBRATED, calibrated))
            }

        hashes = {problem.id: problem.identity for problem in problems}
        return Scored(
            task=self.name,
            label=benchmark.label,
            benchmark_hash=benchmark.hash,
            generations=dict(generations),
            verdicts=column("verdict"),
            details=column("detail"),
            functions=hashes,
            outputs=hashes,
            possible_verdicts=CODE_VERDICTS,
            reported_k=CALIBRATED_K,
            unavailable=dict(unavailable),
            trimmed=sum(one.trimmed for programs in found.values() for one in programs if one),
        )

    def read_generations(
        self, file: Path, source: str | Path | None, sandbox: Sandbox, *, subset: bool
    ) -> Submission[Problem]:
        benchmark = self.load(source)
        problems = {problem.id: problem for problem in benchmark.samples}
        found = read_code_generations(file, problems)
        if unknown := [item for item in found if item not in problems]:
            raise InputError(
                f"{file} has generations for {name_ids(unknown)} that {benchmark.name} lacks. Its "
                f"ids are such as {benchmark.samples[0].id}, and --benchmark chooses another."
            )
        generations = {item: found[item] for item in problems if found.get(item)}
        if subset:
            benchmark = benchmark.narrowed_to(problems[item] for item in generations)
        _require_answers([p for p in benchmark.samples if p.id not in generations], file, sandbox)
        return Submission(generations, benchmark)

    @classmethod
    def remarks(cls, scored: Scored) -> list[str]:
        lines = []
        if scored.trimmed:
            lines.append(f"The code of {scored.trimmed:,} generation(s) was cut out of other text.")
        if scored.unavailable:
            lines.append("Unavailable, since the canonical solution does not pass here:")
            lines += (f"  {cause}" for cause in describe_causes(scored.unavailable))
        return lines


def _fenced(reply: str) -> str:
    return f"```python\n{reply}\n```"


def _body(problem: Problem, reply: str) -> str:
    body = reply.removeprefix("\n") if problem.prompt.endswith("\n") else reply
    return function_body(body, problem) or body


def _require_answers(unanswered: Sequence[Problem], file: Path, sandbox: Sandbox) -> None:
    """Only unavailable problems may lack them. A look at a few first makes most refusals quick."""
    for problems in (unanswered[:_FIRST_LOOK], unanswered):
        if len(find_unavailable(problems, sandbox)) < len(problems):
            raise InputError(
                f"{file} has no generations for {name_ids([p.id for p in unanswered])}. "
                "Add them, or score the rest with --subset."
            )
