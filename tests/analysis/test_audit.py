"""The audit page of a decontam folder."""

import pytest

from cruxtune.analysis.audit.highlights import shared_marks
from cruxtune.analysis.report import report
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json, write_jsonl
from cruxtune.decontam.stage import decontaminate
from tests.analysis.browser import opened
from tests.decontam.corpus import BENCHMARK, ROWS, STAIRS, write_rows
from tests.release.conftest import RELEASES
from tests.release.workspace import ARCHIVE, unpack

HOSTILE = "</pre><script>alert(1)</script><img src=x>"
RENAMED = STAIRS.replace("nums", "steps").replace(" * ", "*").replace(" != ", "!=")
CHAT = {"messages": [{"role": "user", "content": f"{HOSTILE}\n```python\n{RENAMED}\n```\nWhy?"}]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("audit")
    write_jsonl(root / "toy.jsonl", (sample.to_row() for sample in BENCHMARK.samples))
    rows = {name: ROWS[name] for name in ("function", "minhash", "unrelated")} | {HOSTILE: CHAT}
    corpus = write_rows(root / "rows.jsonl", rows)
    decontaminate(corpus, root / "out", level="function", benchmarks=[root / "toy.jsonl"])
    return root / "out"


def cells(tab, table):
    rows = tab.locator(f'[data-name="{table}"] tbody tr').all()
    return [row.locator("td").all_text_contents() for row in rows]


def test_the_page_compares_levels_and_shows_each_match_as_text(folder, browser):
    with opened(browser, report(folder)) as tab:
        assert "removed 1 of 4 rows" in tab.inner_text(".finding")
        assert "minhash would remove 2 more" in tab.inner_text(".finding")
        removed = {row[0]: row[2] for row in cells(tab, "removed-by-level")}
        assert (removed["function (applied)"], removed["minhash"]) == ("1", "3")
        assert cells(tab, "touched-by-benchmark") == [["toy", "3", "2", "2"]]
        ours, theirs = tab.locator(".beside", has_text="messages[0].content").locator("pre").all()
        assert HOSTILE in ours.inner_text()
        assert theirs.inner_text() == STAIRS
        assert ours.locator("mark.renamed").all_inner_texts() == ["steps", "steps"]
        assert ours.bounding_box()["y"] == theirs.bounding_box()["y"]
        assert not tab.locator("script, img").count()


def test_a_folder_of_the_first_release_gets_a_page(tmp_path, browser):
    old = unpack(RELEASES[0] / ARCHIVE, tmp_path / "stored") / "stages" / "decontam"
    summary = read_json(old / "summary.json")
    with opened(browser, report(old), width=420) as tab:
        assert f"of {summary['rows']:,} rows" in tab.inner_text(".finding")
        assert "earlier version" in tab.inner_text(".caveats")
        assert tab.locator("mark.same").count()
        assert tab.evaluate("document.documentElement.scrollWidth") <= 420


def test_the_page_stays_small_for_a_huge_corpus(folder, tmp_path):
    summary = read_json(folder / "summary.json")
    example = summary["level_examples"]["function"][0] | {"code": "x = 1\n" * 20_000}
    summary["level_examples"]["function"] = [example] * 100
    summary["items"] = [summary["items"][0] | {"benchmark_id": str(n)} for n in range(20_000)]
    write_json(tmp_path / "summary.json", summary)
    assert report(tmp_path).stat().st_size < 600_000
    assert len((tmp_path / "tables" / "touched-items.csv").read_text().splitlines()) == 20_001


def test_a_scan_that_has_not_finished_is_named_as_such(folder, tmp_path):
    write_json(tmp_path / "settings.json", read_json(folder / "settings.json"))
    with pytest.raises(InputError, match="has not finished"):
        report(tmp_path)


def test_only_what_both_sides_have_is_marked():
    ours, theirs = "n = 5\nreturn a.split(',')[n]  # first", 'return text.split(",")[0] * 2'
    marked = [(ours[start:end], kind) for start, end, kind in shared_marks(ours, theirs)[0]]
    assert marked == [("return", "same"), ("a", "renamed"), (".split(',')[", "same")]
