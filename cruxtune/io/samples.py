"""Turn rows into samples: our own as they stand, and users' in the forms that they take."""

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl
from cruxtune.core.filters import RejectedError
from cruxtune.core.types import Rejection, Sample
from cruxtune.io.arguments import spread_arguments
from cruxtune.io.cases import AS_ONE_PAIR, has_parallel_lists, listed_cases, may_hold_cases
from cruxtune.io.columns import check_mapping, find_columns, usual_columns
from cruxtune.io.definitions import MAX_SOURCE_CHARS, entry_function, parameter_counts, statements
from cruxtune.io.implied_imports import add_implied_imports
from cruxtune.io.row_code import is_label, missing_field, row_code
from cruxtune.io.rows import Row, read_rows

Candidate = tuple[Row, Sample] | Rejection
Reading = list[Candidate]
"""The pairs of one row."""

_OWN_FIELDS = frozenset({"id", "code", "input", "output", "function_name"})
_SPREADSHEET_BOOLEANS = {"TRUE": "True", "FALSE": "False", "true": "True", "false": "False"}


def sample_from_row(row: Mapping[str, Any]) -> Sample:
    return Sample(
        id=row["id"],
        code=row["code"],
        input=row["input"],
        output=row["output"],
        function_name=row.get("function_name") or entry_function(row["code"]),
        extra={key: value for key, value in row.items() if key not in _OWN_FIELDS},
    )


def read_samples(path: Path) -> Iterator[Sample]:
    """Stream a file of samples that cruxtune wrote."""
    return map(sample_from_row, read_jsonl(path))


def read_user_samples(
    source: str | Path,
    columns: Mapping[str, str] | None = None,
    *,
    code_only: bool = False,
    need_output: bool = True,
    split: str = "train",
    id_prefix: str = "row",
) -> Iterator[tuple[Row, Sample] | Rejection]:
    """Stream each row of `source` with its sample, or as a `Rejection`.

    `columns` maps a field to the column that holds it. With `code_only` a row needs no pair; what
    it lacks, or an input that cannot be read, is "". A row without an id is numbered from 0. A
    source with no sample is an error. A row that lists several pairs comes once for each, and so,
    without `need_output`, does a row whose inputs stand in its tests.
    """
    required = () if code_only else ("input", "output") if need_output else ("input",)

    @cache
    def lists_are_cases() -> bool:
        """Nothing is run here, so the other rows must tell."""
        rows = (r for r in read_rows(source, columns=columns, split=split) if isinstance(r, Row))
        votes = [has_parallel_lists(r.fields, find_columns(r.fields, columns or {})) for r in rows]
        return 2 * sum(votes) > len(votes)

    for ways in read_user_readings(source, columns, required, split, id_prefix, lists_are_cases):
        yield from ways[0]


def read_user_readings(
    source: str | Path,
    columns: Mapping[str, str] | None = None,
    required: Collection[str] = ("input",),
    split: str = "train",
    id_prefix: str = "row",
    lists_are_cases: Callable[[], bool] = lambda: False,
) -> Iterator[list[Reading]]:
    """For each row, the ways to read it, likeliest first. Running the code tells which is meant."""
    check_mapping(columns := columns or {})
    layout: tuple[Collection[str], dict[str, str]] = ((), {})
    first_fault, found_any = None, False
    for number, row in enumerate(read_rows(source, columns=columns, split=split)):
        readings: list[Reading]
        if isinstance(row, Row):
            if row.fields.keys() != layout[0]:
                layout = row.fields.keys(), find_columns(row.fields, columns)
            readings = _readings(row, layout[1], required, f"{id_prefix}_{number}", lists_are_cases)
        else:
            readings = [[row]]
        for item in () if found_any else readings[0]:
            if isinstance(item, Rejection):
                first_fault = first_fault or item
            else:
                found_any = True
        yield readings
    if not found_any:
        raise _no_sample(source, first_fault)


def read_user_codes(source: str | Path) -> Iterator[tuple[Row, str] | Rejection]:
    """As `read_user_samples` with `code_only`, but quicker: each row with its code alone."""
    first_fault, code, names, found_any = None, "", None, False
    for number, row in enumerate(read_rows(source)):
        if isinstance(row, Rejection):
            first_fault = first_fault or row
            yield row
            continue
        # A function's rows come together, and only a `function_name` can change its code.
        if row.fields.keys() != names or row.fields["code"] != code:
            try:
                code = code_sample(row.fields, number).code
            except RejectedError as error:
                first_fault = first_fault or row.rejected(error.reason, error.detail)
                yield row.rejected(error.reason, error.detail)
                continue
            found_any = True
            is_plain = "function_name" not in usual_columns(tuple(row.fields))
            names = row.fields.keys() if is_plain and row.fields.get("code") == code else None
        yield row, code
    if not found_any:
        raise _no_sample(source, first_fault)


def code_sample(fields: dict[str, Any], number: int) -> Sample:
    """The sample that `read_user_samples` makes of row `number` with `code_only`."""
    return _user_sample(fields, usual_columns(tuple(fields)), (), f"row_{number}")


class UniqueIds:
    """Generations and matches are keyed by id, so a repeated one gets `#2`, `#3` and so on."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}
        self.renamed = 0

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._uses:
            self._uses[wanted] += 1
            name = f"{wanted}#{self._uses[wanted]}"
        self._uses[name] = 1
        self.renamed += name != wanted
        return name


def _readings(
    row: Row,
    columns: dict[str, str],
    required: Collection[str],
    default_id: str,
    lists_are_cases: Callable[[], bool],
) -> list[Reading]:
    plain = [_candidate(row, columns, required, default_id)]
    if not required or not may_hold_cases(row.fields, columns):
        return [plain]
    try:
        code = row_code(row.fields, columns)
        listings = listed_cases(
            row.fields,
            columns,
            code,
            in_tests="output" not in required,
            lists_are_cases=lists_are_cases,
        )
    except RejectedError as error:
        return [[row.rejected(error.reason, error.detail)]]
    columns = {field: field for field in _OWN_FIELDS} | columns
    if is_label(columns["code"], row.fields.get(columns["code"])):
        columns["code"] = "code"
    name = row.fields.get(columns["id"])
    name = default_id if name in (None, "") else name
    readings = []
    for listing in listings:
        if listing is AS_ONE_PAIR:
            if not isinstance(plain[0], Rejection):
                readings.append(plain)
            continue
        others = {key: value for key, value in row.fields.items() if key not in listing.columns}
        readings.append(reading := [])
        for number, case in enumerate(listing.cases, start=1):
            own = {"id": f"{name}:{number}" if len(listing.cases) > 1 else name, **case}
            fields = others | {columns[field]: value for field, value in own.items()}
            present = {field: column for field, column in columns.items() if column in fields}
            reading.append(_candidate(row._replace(fields=fields, text=""), present, required, ""))
    return readings or [plain]


def _candidate(
    row: Row, columns: dict[str, str], required: Collection[str], default_id: str
) -> Candidate:
    try:
        return row, _user_sample(row.fields, columns, required, default_id)
    except RejectedError as error:
        return row.rejected(error.reason, error.detail)


def _user_sample(
    fields: dict[str, Any], columns: dict[str, str], required: Collection[str], default_id: str
) -> Sample:
    extra = dict(fields)
    given = {field: extra.pop(column) for field, column in columns.items()}
    for field in _OWN_FIELDS.intersection(extra):  # A mapping has given its name to another column.
        extra[f"original_{field}"] = extra.pop(field)
    if is_label(columns.get("code"), given.get("code")):
        extra[columns["code"]] = given.pop("code")
    code = row_code(fields, columns)
    name = str(given.get("function_name") or "").strip() or entry_function(code)
    if not name.isidentifier():
        if required:
            raise RejectedError("no_function", f"{name[:80]!r} is not the name of a function")
        name = entry_function(code)
    text, result = given.get("input"), given.get("output")
    if text is None and "input" in required and f"def {name}()" not in code:
        raise missing_field("input", fields)
    if (result is None or result == "") and "output" in required:
        raise missing_field("output", fields)
    if not isinstance(text, str):
        try:
            text = "" if text is None else _typed_arguments(text, columns["input"], code, name)
        except RejectedError:
            if required:
                raise
            text = ""
    if len(text) > MAX_SOURCE_CHARS and not required:
        text = ""
    if max(len(code), len(text)) > MAX_SOURCE_CHARS:
        raise RejectedError(
            "too_large", f"the code or input is over {MAX_SOURCE_CHARS:,} characters"
        )
    arguments = _between_parentheses(text, name)
    output = "" if result is None else result if isinstance(result, str) else repr(result)
    return Sample(
        id=default_id if given.get("id") in (None, "") else str(given["id"]),
        code=add_implied_imports(code, contest=arguments != text and "function_name" in given),
        input=_SPREADSHEET_BOOLEANS.get(arguments, arguments),
        output=_SPREADSHEET_BOOLEANS.get(output, output),
        function_name=name,
        extra=extra,
    )


def _no_sample(source: str | Path, first_fault: Rejection | None) -> InputError:
    cause = f"Line {first_fault.line}: {first_fault.detail}" if first_fault else "It is empty"
    return InputError(f"{source} holds no sample. {cause}.")


def _between_parentheses(text: str, name: str) -> str:
    """The arguments, if `text` is a whole call of the function; else `text`."""
    call = text.strip()
    if call.startswith(f"{name}(") and call.endswith(")"):
        match statements(call):
            case [ast.Expr(ast.Call(ast.Name()))]:
                return call[len(name) + 1 : -1]
    return text


def _typed_arguments(value: object, column: str, code: str, name: str) -> str:
    """The source text for an input that is given as JSON values."""
    if not isinstance(value, (list, dict)):
        return repr(value)
    _, count = parameter_counts(code, name)
    if column.strip().lower() not in ("args", "arguments", "input_args"):
        is_texts = column.lower() == "inputs" and all(isinstance(item, str) for item in value)
        if is_texts or count == len(value) == 1:
            detail = f"the {column} can be read in two ways; give the text between the parentheses"
            raise RejectedError("bad_input", detail)
        if count == 1:
            return repr(value)
    return spread_arguments(value)
