from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.files import read_jsonl
from cruxtune.core.types import Sample
from cruxtune.decontam.duplicates import resembling
from cruxtune.decontam.stage import remove_matches
from tests.decontam.corpus import BENCHMARK, ROWS, removals, write_rows


def test_every_row_of_a_function_like_a_heldout_one_is_named_at_any_level():
    samples = [Sample(name, row["code"], "", "") for name, row in ROWS.items()]
    heldout = BENCHMARK.samples[:1]
    found = resembling(iter(samples), heldout, DecontamConfig(level="none"), workers=1)
    assert found == {"pair", "function", "minhash"}
    assert resembling(samples, heldout, DecontamConfig(threshold=1)) == {"pair", "function"}
    assert resembling(samples, [], DecontamConfig()) == set()


def test_one_function_of_a_family_stays_with_all_its_rows(tmp_path):
    code = "def f({0}):\n    return {0}.strip('x').title().center(9, '*')[1:-2].split('{1}')"
    family = {"a": code.format("s", "-"), "b": code.format("t", "-"), "c": code.format("u", "+")}
    rows = {name + n: {"code": text} for name, text in family.items() for n in "12"}
    samples = write_rows(tmp_path / "s.jsonl", rows | {"other": ROWS["unrelated"]})
    out = tmp_path / "out"
    summary = remove_matches(samples, [BENCHMARK], DecontamConfig(deduplicate=True), out)
    first, second, other = (row["id"] for row in read_jsonl(out / "kept.jsonl"))
    assert (first[0], other, summary["duplicates"]) == (second[0], "other", 4)
    reasons = {(row["level"], row["duplicate_of"]) for row in removals(out).values()}
    assert reasons == {("duplicate", first)}
