import json
import logging
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import LEVELS, DecontamConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.decontam import fingerprint_pool, scan
from cruxtune.decontam.stage import decontaminate, remove_matches
from cruxtune.io.samples import read_user_codes, read_user_samples
from cruxtune.programs.rewrite.rewriter import KINDS, rewrite
from cruxtune.sandbox.pool import Limits, Sandbox
from tests.decontam.corpus import BENCHMARK, ROWS, WEAVE, removals, write_benchmark, write_rows


def run(samples, out, workers=1, benchmarks=(BENCHMARK,), **config):
    return remove_matches(samples, benchmarks, DecontamConfig(**config), out, workers=workers)


@pytest.fixture
def samples(tmp_path):
    return write_rows(tmp_path / "samples.jsonl")


@pytest.fixture
def benchmark_file(tmp_path):
    return write_benchmark(tmp_path / "toy.jsonl")


def test_each_level_removes_its_own_row_and_those_of_the_levels_below(samples, tmp_path):
    for place, level in enumerate(LEVELS):
        summary = run(samples, tmp_path / level, level=level)
        found = {name: row["level"] for name, row in removals(tmp_path / level).items()}
        assert found == {name: name for name in LEVELS[1 : place + 1]}
    assert [summary["levels"][level]["rows"] for level in LEVELS] == [0, 1, 2, 3, 4, 5, 6]
    removed = removals(tmp_path / "behaviour").values()
    assert "".join(row["benchmark_id"][0] for row in removed) == "wwssws"


def test_the_summary_shows_both_sides_of_the_threshold_and_each_items_neighbour(samples, tmp_path):
    loose = run(samples, tmp_path / "loose")
    strict = run(samples, tmp_path / "strict", threshold=1)
    (above,) = loose["examples"]["above"]
    assert (above["code"], above["benchmark_code"]) == (ROWS["minhash"]["code"], WEAVE)
    assert [pair["level"] for pair in loose["examples"]["copies"]] == ["function", "canonical"]
    assert strict["examples"]["below"] == [above]
    assert [point["rows"] for point in loose["sweep"]] == [
        5 if point["threshold"] <= above["score"] else 4 for point in loose["sweep"]
    ]
    weave, _, echo = strict["items"]
    assert weave["before"] == {"id": "function", "level": "function", "score": 1.0}
    assert weave["after"] == {"id": "minhash", "level": "minhash", "score": above["score"]}
    assert loose["items"][0]["after"] is echo["before"] is None


REWRITES = st.builds(
    lambda sample, kinds: (rewrite(sample, kinds) or sample).to_row(),
    st.sampled_from(BENCHMARK.samples),
    st.lists(st.sampled_from(KINDS), max_size=2),
)
ANY_ROW = REWRITES | st.sampled_from(list(ROWS.values())) | st.builds(dict, code=st.text("(a :"))


@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(ANY_ROW, min_size=8, max_size=25), st.randoms(), st.booleans())
def test_levels_nest_and_partition_rows_in_any_order(tmp_path_factory, drawn, rng, deduplicate):
    folder = tmp_path_factory.mktemp("property")
    rows = [{**row, "id": f"r{n}"} for n, row in enumerate([*drawn, ROWS["unrelated"]])]
    write_jsonl(folder / "rows.jsonl", rows)
    write_jsonl(folder / "shuffled/rows.jsonl", rng.sample(rows, len(rows)))
    gone = []
    for level in LEVELS:
        run(folder / "rows.jsonl", folder / level, level=level)
        files = [folder / level / f"{name}.jsonl" for name in ("kept", "removed", "rejected")]
        written = [row["id"] for file in files for row in read_jsonl(file)]
        assert sorted(written) == sorted(row["id"] for row in rows)
        assert all(row in rows for row in read_jsonl(files[0]))
        gone.append(set(removals(folder / level)))
    assert all(weaker <= stricter for weaker, stricter in pairwise(gone))
    config = {"level": "behaviour", "deduplicate": deduplicate}
    in_order = run(folder / "rows.jsonl", folder / "a", 1, **config)
    assert run(folder / "shuffled/rows.jsonl", folder / "b", 2, **config) == in_order
    assert removals(folder / "a") == removals(folder / "b")


def test_broken_code_is_compared_by_what_is_left_of_it_and_counted(tmp_path):
    rows = {
        "blank": {"code": WEAVE.replace("char", "c").replace("out", "o") + "\nassert f(1) == ??"},
        "colon": {"code": WEAVE.replace("char", "c").replace("out", "o").replace(":", "", 1)},
        "deep": {"code": "def f(a):\n    return " + "a + " * 20_000 + "a"},
    }
    summary = run(write_rows(tmp_path / "s.jsonl", rows), tmp_path / "out")
    found = {name: row["level"] for name, row in removals(tmp_path / "out").items()}
    assert found == {"blank": "canonical", "colon": "canonical"}
    assert summary["unparsed"] == 2  # The function before the blank is whole.


def test_a_function_that_hangs_the_parser_is_singled_out_in_three_rounds(monkeypatch):
    # Its term triples with each call, and is hashed in C, where no timer can interrupt.
    codes = [f"def f(a): return a + {n}" for n in range(40)]
    codes[33] = "def f(a): return a" + ".removeprefix('x')" * 30
    monkeypatch.setattr(fingerprint_pool, "_LIMITS", Limits(cpu_seconds=0.5))
    rounds, whole = [], fingerprint_pool.fingerprint_all
    monkeypatch.setattr(
        fingerprint_pool, "fingerprint_all", lambda *a: rounds.append(a) or whole(*a)
    )
    with Sandbox(1) as sandbox:
        names = [found[0].name for found in fingerprint_pool.fingerprint_all(codes, sandbox)]
    assert (names, len(rounds)) == (["f"] * 33 + [None] + ["f"] * 6, 3)


def test_an_empty_fence_in_the_last_row_does_not_cost_the_file(tmp_path):
    rows = {"copy": {"code": WEAVE}, "empty": {"code": "```python\n```"}}
    summary = run(write_rows(tmp_path / "s.jsonl", rows), tmp_path / "out")
    assert (summary["rows"], list(removals(tmp_path / "out"))) == (2, ["copy"])


def test_a_removed_row_loses_no_field_to_its_reason(tmp_path):
    rows = {"copy": {"code": WEAVE, "score": "second", "original_score": "first"}}
    run(write_rows(tmp_path / "s.jsonl", rows), tmp_path / "out")
    row = removals(tmp_path / "out")["copy"]
    names = ("score", "original_score", "original_original_score")
    assert [row[name] for name in names] == [1.0, "first", "second"]


def test_rows_pass_through_and_unreadable_ones_are_set_aside(tmp_path):
    kept = {"snippet": "def f(a):\r\n  return -a", "tags": ["é", None], "id": 7}
    lines = [json.dumps(kept), "{oops", json.dumps({"code": WEAVE, "score": "mine"})]
    (tmp_path / "s.jsonl").write_text("\n".join(lines))
    summary = run(tmp_path / "s.jsonl", out := tmp_path / "out")
    assert list(read_jsonl(out / "kept.jsonl")) == [kept]
    assert [row["line"] for row in read_jsonl(out / "rejected.jsonl")] == [2]
    reason = {"level": "function", "benchmark_id": "weave", "score": 1.0}
    reason |= {"field": "code", "span": [0, len(WEAVE)]}
    assert list(read_jsonl(out / "removed.jsonl")) == [
        {"code": WEAVE, "original_score": "mine", **reason}
    ]
    assert [summary[key] for key in ("rows", "kept", "removed", "rejected")] == [3, 1, 1, 1]


def test_a_line_that_was_repaired_is_written_as_valid_json(tmp_path):
    code = json.dumps(ROWS["unrelated"]["code"])
    notes = ['"a"}', '"tab\there"}', '"comma",}', '"\u2028"}', '"one"}{"code": "x"}']
    (tmp_path / "s.jsonl").write_text("".join(f'{{"code": {code}, "note": {n}\n' for n in notes))
    run(tmp_path / "s.jsonl", tmp_path / "out")
    lines = (tmp_path / "out" / "kept.jsonl").read_text().splitlines()
    expected = ["a", "tab\there", "comma", "\u2028", "one", None]
    assert [json.loads(line).get("note") for line in lines] == expected


CELLS = st.sampled_from(
    [WEAVE, f" {WEAVE}", "def g(a: List): return gcd(a)", "", None, "g(1)", "g"]
)


@given(st.lists(st.dictionaries(st.sampled_from(["code", "source", "input", "fn_name"]), CELLS)))
def test_the_quick_reader_gives_the_codes_of_the_full_one(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("rows") / "s.jsonl"
    write_jsonl(path, [{"code": WEAVE}, *(row for row in rows for _ in range(2))])
    full = read_user_samples(path, code_only=True)
    expected = [(each[0], each[1].code) if isinstance(each, tuple) else each for each in full]
    assert list(read_user_codes(path)) == expected


def test_with_several_benchmarks_a_removal_names_its_own(samples, tmp_path):
    weave, stairs, _ = BENCHMARK.samples
    both = [Benchmark("a", (weave,)), Benchmark("b", (replace(stairs, id="weave"),))]
    run(samples, tmp_path / "out", benchmarks=both)
    removed = removals(tmp_path / "out")
    assert (removed["pair"]["benchmark"], removed["canonical"]["benchmark"]) == ("a", "b")


def test_a_folder_beside_an_earlier_one_scans_nothing_again(samples, tmp_path, monkeypatch):
    first = run(samples, tmp_path / "a" / "decontam", level="behaviour")
    monkeypatch.setattr(scan, "Examiner", None)
    assert run(samples, tmp_path / "b" / "decontam", level="behaviour") == first
    assert run(samples, tmp_path / "a" / "other", threshold=0.99)["removed"] == 4


def test_stored_matches_are_not_used_for_other_data(samples, tmp_path):
    run(samples, tmp_path / "a")
    assert (
        run(samples, tmp_path / "b", benchmarks=[Benchmark("e", BENCHMARK.samples[2:])])["kept"]
        == 7
    )
    assert run(write_rows(samples, {"u": ROWS["unrelated"]}), tmp_path / "c")["removed"] == 0


def test_stored_matches_are_not_used_for_a_hub_data_set_that_has_changed(tmp_path, monkeypatch):
    from datasets import Dataset

    def scan_version(folder, *names):
        rows = Dataset.from_list([{"id": name, "code": ROWS[name]["code"]} for name in names])
        monkeypatch.setattr("datasets.load_dataset", lambda _: {"train": rows})
        run("someone/functions", tmp_path / folder, level="behaviour")
        return {name: row["level"] for name, row in removals(tmp_path / folder).items()}

    expected = {"function": "function", "behaviour": "behaviour"}
    assert scan_version("a", "function", "unrelated", "behaviour") == expected
    assert scan_version("b", "behaviour", "function", "unrelated") == expected


@pytest.mark.parametrize("when", ["complete", "matches"])
def test_a_file_that_changes_while_it_is_read_is_refused_and_spoils_no_later_scan(
    samples, tmp_path, monkeypatch, when
):
    method = getattr(scan.Scan, when)

    def change_first(self, shards, *others):
        assert all(shard.hash for shard in (shards if others else [shards]))
        write_rows(samples, dict(reversed(ROWS.items())))
        return method(self, shards, *others)

    monkeypatch.setattr(scan, "BLOCK_ROWS", 2)
    with monkeypatch.context() as patch:
        patch.setattr(scan.Scan, when, change_first)
        with pytest.raises(InputError, match="changed while it was read"):
            run(samples, tmp_path / "a")
    assert list((tmp_path / "a").glob("matches/*/*.json"))
    assert not (tmp_path / "a" / "kept.jsonl").exists()
    run(write_rows(samples), tmp_path / "b")
    assert list(removals(tmp_path / "b")) == ["pair", "function", "ngram", "canonical", "minhash"]


def test_a_rejected_file_from_elsewhere_is_not_overwritten(samples, benchmark_file, tmp_path):
    (tmp_path / "rejected.jsonl").write_text("mine")
    with pytest.raises(InputError, match="comes from elsewhere"):
        decontaminate(samples, tmp_path, benchmarks=[benchmark_file])
    assert (tmp_path / "rejected.jsonl").read_text() == "mine"


def test_an_interrupted_scan_redoes_only_its_missing_blocks(samples, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_ROWS", 2)
    whole = run(samples, tmp_path / "alone/out", level="behaviour")
    blocks = sorted((tmp_path / "alone/out").glob("matches/*/behaviour-*.json"))
    for lost in blocks[1::3]:
        lost.unlink()
    written = blocks[0].stat().st_mtime_ns
    assert run(samples, tmp_path / "alone/out", level="behaviour") == whole
    assert (len(blocks), whole["removed"], blocks[0].stat().st_mtime_ns) == (4, 6, written)


def test_a_folder_is_reused_with_its_own_settings_and_refused_with_others(
    samples, benchmark_file, tmp_path, caplog
):
    options = {"out": tmp_path / "out", "benchmarks": [benchmark_file]}
    first = decontaminate(samples, **options)
    with caplog.at_level(logging.INFO):
        assert decontaminate(samples, **options) == first
    assert "already done" in caplog.text
    with pytest.raises(InputError, match=r'level .* now "pair"'):
        decontaminate(samples, level="pair", **options)
    with pytest.raises(InputError, match="would be overwritten"):
        decontaminate(tmp_path / "out" / "kept.jsonl", **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"level": "behavior"}, "Did you mean 'behaviour'"), ({"threshold": 80}, "from 0.5 to 1")],
)
def test_a_bad_setting_names_its_fix(samples, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        decontaminate(samples, tmp_path / "out", **options)


def test_the_command_has_the_defaults_of_the_config(cli, samples, benchmark_file, tmp_path):
    done = cli("decontam", samples, "--benchmark", benchmark_file, "--out", tmp_path / "out")
    assert "Kept 2 of 7 rows" in done.stdout
    assert f"Compared with: {benchmark_file.stem}." in done.stdout
    assert json.loads((tmp_path / "out" / "settings.json").read_text()).keys() == {
        "file",
        "benchmarks",
    }
