"""The paper's recipe: a model writes functions and inputs, and execution gives the outputs."""

import logging
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby
from math import ceil
from pathlib import Path
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.recipe import RecipeConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl, write_json, write_jsonl
from cruxtune.core.progress import progress
from cruxtune.core.run_folder.layout import SUMMARY
from cruxtune.core.types import Sample
from cruxtune.data_prep.execution.verification import verify_rows
from cruxtune.data_prep.sources import recipe_prompts as prompts
from cruxtune.inference.backends import open_generator
from cruxtune.inference.generator import UNANSWERED, Ending, Prompt, Sampling
from cruxtune.inference.openai_api.request_fields import RequestFields, typed
from cruxtune.io.file_types.python_rows import find_pair
from cruxtune.io.rows import Row
from cruxtune.io.samples import Candidate
from cruxtune.programs.syntax import parse

log = logging.getLogger(__name__)

PROMPTS_AT_ONCE = 4096
"""A block, which is what tasks share out: in bf16, other batches would round differently."""
SECONDS_BETWEEN_SAVES = 20
COMPLETIONS = "completions"


def write_with_model(
    config: RecipeConfig,
    out: Path,
    *,
    functions: int,
    inputs: int,
    seed: int,
    filters: frozenset[str],
    benchmark: Benchmark | None,
    workers: int | None,
) -> dict[str, Any]:
    """The data stage for model-written functions. It asks for `functions`, and keeps fewer.

    What the model wrote stays in `completions/`, and a rerun asks only for the rest.
    """
    folder = out / COMPLETIONS
    fields = RequestFields(config.drop_fields, typed(config.add_fields))
    write_share(config, out, functions=functions, inputs=inputs, seed=seed)
    saved = _read_saved(folder)
    completions = [saved[number] for number in range(functions)]
    endings = Counter[str](ending for _, ending in completions if ending != "stop")
    if endings["prompt_too_long"] == functions:
        shutil.rmtree(folder)
        raise InputError(
            f"No prompt fits in the context of {config.model}. Choose another model, or start "
            "its server with a longer context."
        )
    for ending, cause in UNANSWERED.items():
        if count := endings[ending]:
            log.warning("%d of %d completions are rejected because %s.", count, functions, cause)
    candidates = _candidates(completions, inputs, seed)
    rows = ([[candidate]] for candidate in candidates)
    counts = verify_rows(rows, out, filters=filters, benchmark=benchmark, workers=workers)
    shares = {
        "functions": counts["functions"] / functions,
        "samples": counts["samples"] / (functions * inputs),
    }
    summary = {
        "source": "recipe",
        "model": config.model,
        **fields.settings,
        "asked": functions,
        "endings": dict(endings),
        "yield": shares,
        **counts,
    }
    write_json(out / SUMMARY, summary)
    return summary


def write_share(
    config: RecipeConfig,
    out: Path,
    *,
    functions: int,
    inputs: int,
    seed: int,
    part: int = 0,
    parts: int = 1,
) -> None:
    """Save the completions that are missing from every `parts`th block, starting at `part`."""
    share = [n for n in range(functions) if n // PROMPTS_AT_ONCE % parts == part]
    if missing := sorted({*share} & {*unwritten(out, functions)}):
        with progress("Writing functions", len(share), done=len(share) - len(missing)) as advance:
            _record(_ask(config, missing, inputs, seed), out / COMPLETIONS, advance)


def count_blocks(functions: int) -> int:
    return ceil(functions / PROMPTS_AT_ONCE)


def unwritten(out: Path, functions: int) -> list[int]:
    """The numbers of the prompts that have no completion yet."""
    saved = _read_saved(out / COMPLETIONS)
    return [number for number in range(functions) if number not in saved]


def parse_completion(text: str) -> tuple[str, list[str]]:
    """The function at the start of `text`, and the distinct inputs that it is then called with."""
    head, *lines = text.split("\n")
    # The function goes on while lines are indented or empty.
    end = next((i for i, line in enumerate(lines) if line[:1].strip()), len(lines))
    inputs = (_arguments(line) for line in lines[end:])
    code = "\n".join([head, *lines[:end]]).rstrip()
    return code, list(dict.fromkeys(arguments for arguments in inputs if arguments is not None))


def _arguments(line: str) -> str | None:
    tree = parse(line)
    pair = find_pair(tree.body[0], {"f"}, line) if tree and tree.body else None
    call = pair["input"] if pair else None
    return call and call[call.index("(") + 1 : -1]


def _ask(
    config: RecipeConfig, numbers: list[int], inputs: int, seed: int
) -> Iterator[dict[str, Any]]:
    generator = open_generator(
        ModelConfig(name=config.model),
        endpoint=config.endpoint,
        concurrency=config.concurrency,
        fields=RequestFields(config.drop_fields, typed(config.add_fields)),
    )
    sampling = Sampling(
        temperature=config.temperature,
        max_new_tokens=config.max_new_tokens,
        stop=(f"\n{prompts.HEADING}", "\ndef f("),
        seed=seed,
    )
    for _, block in groupby(numbers, key=lambda number: number // PROMPTS_AT_ONCE):
        batch = list(block)
        asked = [Prompt(prompts.recipe_prompt(n, inputs, seed), key=str(n)) for n in batch]
        with closing(generator.generate(asked, sampling)) as finished:
            for index, (completion,) in finished:
                text = prompts.OPENING + completion.text
                yield {"number": batch[index], "text": text, "ending": completion.ending}


def _record(rows: Iterator[dict[str, Any]], folder: Path, advance: Callable[[int], object]) -> None:
    """Write `rows` down now and then, and when the stream ends for any reason."""
    unsaved, last_save = [], time.monotonic()
    try:
        for row in rows:
            unsaved.append(row)
            if time.monotonic() - last_save > SECONDS_BETWEEN_SAVES:
                _save(unsaved, folder)
                unsaved, last_save = [], time.monotonic()
            advance(1)
    finally:
        _save(unsaved, folder)


def _save(rows: list[dict[str, Any]], folder: Path) -> None:
    if rows:
        write_jsonl(folder / f"{rows[0]['number']:08}.jsonl", rows)


def _read_saved(folder: Path) -> dict[int, tuple[str, Ending]]:
    """Each completion's text and ending, by its number."""
    files = folder.glob("*.jsonl")
    rows = (row for file in files for row in read_jsonl(file))
    return {row["number"]: (row["text"], row["ending"]) for row in rows}


def _candidates(
    completions: list[tuple[str, Ending]], inputs: int, seed: int
) -> Iterator[Candidate]:
    """A row for each pair, or one for a completion that has none. Its `line` counts from 1."""
    seen = {e.code for e in (*prompts.STRING_DEMONSTRATIONS, *prompts.CONTAINER_DEMONSTRATIONS)}
    for number, (text, ending) in enumerate(completions):
        code, calls = parse_completion(text)
        labels = {"method": prompts.method_of(number, seed)}
        whole = Row(number + 1, {"text": text, **labels})
        if ending in UNANSWERED:
            yield whole.rejected(ending, UNANSWERED[ending])
        elif code in seen:
            yield whole.rejected("duplicate", "repeats an example or an earlier function")
        elif not calls:
            yield whole.rejected("no_input", "the function is followed by no call of it")
        else:
            seen.add(code)
            for index, arguments in enumerate(calls[:inputs]):
                sample = Sample(f"recipe_{number}_{index}", code, arguments, "", extra=labels)
                yield Row(number + 1, sample.to_row()), sample
