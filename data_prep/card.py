"""The data card: what a set of samples is made of, as counts that add up across shards."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from cruxtune.core.types import Sample
from cruxtune.data_prep.execution.survey import Survey
from cruxtune.programs.syntax import parse

if TYPE_CHECKING:
    from cruxtune.core.benchmark import Benchmark

CODE_BIN, PAIR_BIN = 25, 5
"""Lengths are counted in bins of this many characters, each labelled with its lower edge."""

_NUMERIC_TABLES = ("code_lines", "code_chars", "arguments", "input_chars", "output_chars")
_NAMED_TABLES = ("methods", "constructs", "output_types")
_TYPE_BY_START = {"'": "str", '"': "str", "[": "list"}
_TYPE_BY_TEXT = {"True": "bool", "False": "bool", "None": "NoneType", "{}": "dict"}
_CONTAINER_START = re.compile(r"[({](?:-?\d+|'[^'\\]*')([,:])")
_TYPE_BY_MARKS = {"(,": "tuple", "{:": "dict", "{,": "set"}


class Profile:
    """Counts over functions (code, methods, constructs) and over samples (inputs, outputs)."""

    def __init__(self) -> None:
        self.functions = 0
        self.samples = 0
        self._tables: defaultdict[str, defaultdict[str, int]] = defaultdict(
            lambda: defaultdict(int)
        )

    def add(self, code: str, pairs: Iterable[tuple[str, str]], *, features: Sequence[str]) -> None:
        """Count a new function with its (input, output) pairs; `features` are its survey's."""
        self.functions += 1
        self._tables["code_lines"][str(code.strip().count("\n") + 1)] += 1
        self._tables["code_chars"][_bin(len(code), CODE_BIN)] += 1
        for feature in features:
            table, _, label = feature.partition(":")
            self._tables[table][label] += 1
        self.add_pairs(pairs)

    def add_pairs(self, pairs: Iterable[tuple[str, str]]) -> None:
        """Count more pairs of a function that is counted already."""
        inputs, outputs = self._tables["input_chars"], self._tables["output_chars"]
        types = self._tables["output_types"]
        for arguments, output in pairs:
            self.samples += 1
            inputs[_bin(len(arguments), PAIR_BIN)] += 1
            outputs[_bin(len(output), PAIR_BIN)] += 1
            types[output_type(output)] += 1

    def merge(self, other: Mapping[str, Any]) -> None:
        """Add the counts in another profile's `to_json()`."""
        self.functions += other["functions"]
        self.samples += other["samples"]
        for table in (*_NUMERIC_TABLES, *_NAMED_TABLES):
            for label, count in other[table].items():
                self._tables[table][label] += count

    def to_json(self) -> dict[str, Any]:
        by_label = {
            table: dict(sorted(self._tables[table].items(), key=lambda item: int(item[0])))
            for table in _NUMERIC_TABLES
        }
        by_count = {table: _commonest_first(self._tables[table]) for table in _NAMED_TABLES}
        return {"functions": self.functions, "samples": self.samples, **by_label, **by_count}


def profile_samples(samples: Iterable[Sample]) -> Profile:
    """Profile samples from their text alone, at the cost of a parse for each function."""
    profile, seen = Profile(), set()
    for sample in samples:
        pairs = [(sample.input, sample.output)] if sample.output else []
        if sample.code in seen:
            profile.add_pairs(pairs)
            continue
        seen.add(sample.code)
        tree = parse(sample.code)
        features = Survey(tree).features(sample.function_name) if tree else []
        profile.add(sample.code, pairs, features=features)
    return profile


def data_card(
    profile: Profile, reasons: Mapping[str, int], benchmark: "Benchmark | None"
) -> dict[str, Any]:
    """The card in `summary.json`: the data beside the benchmark, and why pairs were rejected."""
    return {
        "data": profile.to_json(),
        "benchmark": profile_samples(benchmark.samples).to_json() if benchmark else None,
        "benchmark_name": benchmark.name if benchmark else None,
        "reasons": _commonest_first(reasons),
    }


def output_type(output: str) -> str:
    """The name of the type that a `repr` spells, parsing it only when its start does not tell."""
    if known := _TYPE_BY_START.get(output[:1]) or _TYPE_BY_TEXT.get(output):
        return known
    if output.removeprefix("-").isdecimal():
        return "int"
    if (start := _CONTAINER_START.match(output)) and output[0] + start[1] in _TYPE_BY_MARKS:
        return _TYPE_BY_MARKS[output[0] + start[1]]
    try:
        return type(ast.literal_eval(output)).__name__
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return "other"


@cache
def _bin(length: int, width: int) -> str:
    return str(length // width * width)


def _commonest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
