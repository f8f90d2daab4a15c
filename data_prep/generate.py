"""Generate functions with their inputs and outputs, apart from any run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from pydantic import ValidationError

from cruxtune.core.config.data import DataConfig, Difficulty, Grammar
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.filters import FilterSet
from cruxtune.core.run_folder.layout import DATA_RESULTS, SUMMARY
from cruxtune.core.run_folder.stages import check_share, claim, exclusive, run_stage
from cruxtune.data_prep.coverage import add_coverage, read_target
from cruxtune.data_prep.sources.shards import usual_filters
from cruxtune.data_prep.stage import build_data, build_shards, data_settings
from cruxtune.io.benchmarks import named_benchmark


class _Unchosen(str):
    """Tells a default from the same text given by the caller."""


USUAL_FILTERS = cast(FilterSet, _Unchosen("paper"))
"""The default of `filters`, which stands for `runnable` with the wide grammar."""


def generate(
    functions: int,
    out: str | Path,
    *,
    inputs: int = 5,
    seed: int = 0,
    grammar: Grammar = "basic",
    difficulty: Difficulty | Mapping[Difficulty, float] = "medium",
    filters: FilterSet = USUAL_FILTERS,
    skip_filters: Sequence[str] = (),
    model: str | None = None,
    endpoint: str | None = None,
    drop_fields: Sequence[str] = (),
    add_fields: Mapping[str, Any] | None = None,
    shard: tuple[int, int] | None = None,
    benchmark: str | Path | None = None,
    coverage: str | Path | None = None,
    workers: int | None = None,
) -> dict[str, Any] | None:
    """Write `samples.jsonl` and `summary.json` under `out`, and return the summary.

    The functions come from the synthesiser, or with `model` from the paper's recipe. An
    interrupted call carries on where it stopped. `benchmark`, else `CRUXTUNE_BENCHMARK`, gives
    the data card a column to compare with; the samples never depend on it. With `coverage`, a
    file of functions, the card also says which of their operations the data lacks. `drop_fields`
    and `add_fields` change every request to `endpoint`.

    `difficulty` may map difficulties to their shares. `filters` is `runnable` by default for the
    wide grammar, and otherwise `paper`.

    With `shard=(i, n)`, only share `i` of `n` is synthesised, counting from 0, and None is
    returned. Once all shares are there, the same call without `shard` merges them.
    """
    _check_combination(grammar, difficulty, model, endpoint, shard)
    if (drop_fields or add_fields) and not endpoint:
        raise InputError("--drop-field and --add-field need --endpoint. Give it, or drop them.")
    fields = {"drop_fields": drop_fields, "add_fields": add_fields or {}}
    base = None if filters is USUAL_FILTERS or filters == usual_filters(grammar) else filters
    config = _validated(
        source="recipe" if model else "synthesis",
        functions=functions,
        inputs=inputs,
        seed=seed,
        grammar=grammar,
        difficulty=difficulty,
        filters={"base": base, "skip": sorted({*skip_filters})},
        recipe={"model": model, "endpoint": endpoint, **fields} if model else {},
    )
    out, settings = Path(out), {"command": "generate", **data_settings(config)}
    if shard:
        with exclusive(out, shared=True):
            claim(out, settings, DATA_RESULTS)
            build_shards(config, out, part=shard[0], parts=shard[1], workers=workers)
        return None
    compared = named_benchmark(benchmark)
    target = read_target(coverage) if coverage else None
    run_stage(
        out,
        settings,
        lambda: build_data(config, out, benchmark=compared, workers=workers),
        files=DATA_RESULTS,
    )
    if target:
        add_coverage(out, target)
    summary: dict[str, Any] = read_json(out / SUMMARY)
    return summary


def _check_combination(
    grammar: str,
    difficulty: object,
    model: str | None,
    endpoint: str | None,
    shard: tuple[int, int] | None,
) -> None:
    if endpoint and not model:
        raise InputError("--endpoint needs --model, the name that the server knows its model by.")
    if model and (shard or difficulty != "medium"):
        raise InputError("--shard and --difficulty are for the synthesiser. Drop them or --model.")
    if model and grammar != "basic":
        raise InputError("--grammar is for the synthesiser. Drop it or --model.")
    check_share(shard)


def _validated(**settings: object) -> DataConfig:
    try:
        return DataConfig.model_validate(settings)
    except ValidationError as error:
        problem = error.errors()[0]
    advice = problem["msg"].removeprefix("Value error, ").replace("Input should", "It should")
    raise InputError(f"{problem['loc'][0]}: {problem['input']!r} is not allowed. {advice}.")
