"""Pages and their exports: what is written, and that users' text stays text in all of it."""

import csv
import io
import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rc_context

from cruxtune.analysis.page.parts import (
    Beside,
    Code,
    Figure,
    Interval,
    Link,
    Page,
    Section,
    Table,
    p_value,
)
from cruxtune.analysis.page.style import add_legend, draw_curve, new_figure
from cruxtune.analysis.page.tables import csv_text, shown_rows
from cruxtune.analysis.page.write import write_page
from cruxtune.core.errors import InputError
from cruxtune.core.statistics import Estimate
from tests.analysis.browser import opened

MARKUP = "</script><img src=x onerror=alert(1)>"
NOT_MATHS = r"$\frac{ costs $5 <b>"


def page_of(*blocks):
    return Page("title", "finding", [Section("section", blocks)])


def drawn_page():
    plot, (panel,) = new_figure(height=2)
    panel.set(xscale="log", title="bell\a 漢")
    draw_curve(panel, [10, 1000], [1, 2], [0, 1], [2, 3], label=NOT_MATHS, floor=0.5)
    add_legend(plot)
    table = Table(MARKUP, [MARKUP], [[MARKUP], [Code(MARKUP)], [Link(MARKUP, "javascript:1")]])
    blocks = [MARKUP, Figure("curve", MARKUP, plot), table, Beside([Code(f"\n{MARKUP}", MARKUP)])]
    return Page(MARKUP, MARKUP, [Section(MARKUP, blocks), Section(MARKUP, [])], [MARKUP], MARKUP)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return write_page(drawn_page(), tmp_path_factory.mktemp("page"))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def read_back(table):
    """Bare fields come back as numbers, and quoted ones as text."""
    return list(csv.reader(io.StringIO(csv_text(table), newline=""), quoting=csv.QUOTE_NONNUMERIC))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1-1", "@A1", "\t1", "\r1", "  =1", "-5\n=1"])
def test_a_would_be_formula_is_marked_as_text_in_the_csv(text):
    rows = [[text], [Code(text)], [Link(text, "a")]]
    assert read_back(Table("t", [text], rows)) == [[f"'{text}"]] * 4


def test_numbers_reach_the_csv_bare_and_unrounded():
    row = [-3, np.float64(-1 / 3), np.int64(7), math.nan, None, "-5", Estimate(1.25, -1.5, 4, 9)]
    assert read_back(Table("t", list("abcdefg"), [row])) == [
        [*"abcdefg", "g low", "g high"],
        [-3, -1 / 3, 7, "", "", "-5", 1.25, -1.5, 4],
    ]


@given(st.lists(st.text(st.sampled_from("=+-@\t\r\n\"',; a1")), min_size=1, max_size=4))
def test_any_text_keeps_its_cell_and_never_opens_a_formula(texts):
    _, row = read_back(Table("t", ["title"] * len(texts), [texts]))
    for text, cell in zip(texts, row, strict=True):
        assert cell in (text, f"'{text}")
        assert not cell.lstrip().startswith(tuple("=+-@")) or float(cell) < 0


def test_cells_are_shown_in_their_columns_format():
    header = ["count", "score", "gain", "p", "missing"]
    row = [12345, Interval(12.34, 10, 14.96), -0.01, 0.0002, math.nan]
    (shown,) = shown_rows(Table("t", header, [row], formats={"p": p_value}))
    assert [cell.text for cell in shown] == ["12,345", "12.3", "0.0", "< 0.001", ""]
    assert shown[1].bounds == "10.0 to 15.0"


def test_a_row_that_does_not_fit_its_header_is_refused():
    with pytest.raises(ValueError, match="needs 2 cells"):
        Table("t", ["a", "b"], [[1]])


def test_a_figure_is_valid_svg_with_its_labels_as_written(written):
    svg = ElementTree.parse(written.parent / "figures/curve.svg")
    labels = {text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")}
    assert {NOT_MATHS, "echo floor", "100", "1,000", "bell\ufffd 漢"} <= labels


def test_a_pdf_has_the_fonts_that_publishers_take(tmp_path):
    with rc_context({"pdf.use14corefonts": False}):
        write_page(drawn_page(), tmp_path)
    pdf = (tmp_path / "figures/curve.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/CIDFontType2" in pdf
    assert b"/Type3" not in pdf


def test_the_same_page_gives_the_same_bytes(written, tmp_path):
    write_page(drawn_page(), tmp_path)
    assert contents(tmp_path) == contents(written.parent)


def test_a_redraw_removes_its_own_stale_exports_and_no_other_file(tmp_path):
    write_page(page_of(Table("old", ["a"], [[1]]), Table("kept", ["a"], [[1]])), tmp_path)
    (tmp_path / "tables/mine.csv").write_text("the user's")
    write_page(page_of(Table("kept", ["a"], [[2]])), tmp_path)
    assert contents(tmp_path / "tables") == {"kept.csv": b'"a"\n2\n', "mine.csv": b"the user's"}


def test_a_file_of_the_users_is_not_overwritten(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/results.csv").write_text("the user's")
    with pytest.raises(InputError, match=r"tables/results\.csv"):
        write_page(page_of(Table("results", ["a"], [[1]])), tmp_path)
    assert contents(tmp_path) == {"tables/results.csv": b"the user's"}


def test_names_neither_leave_the_folder_nor_collide(tmp_path):
    write_page(page_of(*(Table(name, ["a"], []) for name in ("../a/b", "A b", ""))), tmp_path)
    assert set(contents(tmp_path / "tables")) == {"a-b.csv", "a-b-2.csv", "untitled.csv"}


def test_markup_stays_text_everywhere_in_the_page(browser, written):
    with opened(browser, written) as tab:
        assert tab.locator("img, script, b").count() == 0
        for selector in ("h1", ".subtitle", ".finding", ".caveats li", "h2", "th", "td code"):
            assert tab.locator(selector).first.text_content() == MARKUP
        assert tab.locator("pre").text_content() == f"\n{MARKUP}"
        assert tab.locator("td a").evaluate("link => link.protocol") == "file:"
        ids = tab.locator("[id]").evaluate_all("all => all.map(element => element.id)")
        assert len(ids) == len(set(ids))


def test_a_page_that_is_sent_alone_still_has_its_downloads(browser, written, tmp_path):
    (tmp_path / "alone.html").write_bytes(written.read_bytes())
    downloaded = []
    with opened(browser, tmp_path / "alone.html") as tab:
        for link in tab.locator(".downloads a").all():
            with tab.expect_download() as download:
                link.click()
            downloaded.append(Path(download.value.path()).read_bytes())
    beside = contents(written.parent / "figures") | contents(written.parent / "tables")
    assert len(downloaded) == 3
    assert sorted(downloaded) == sorted(beside.values())


def test_the_browser_check_notices_a_request_and_an_error(browser, tmp_path):
    (tmp_path / "bad.html").write_text('<img src="beside.png"><script>missing()</script>')
    with pytest.raises(AssertionError) as faults, opened(browser, tmp_path / "bad.html"):
        pass
    assert "beside.png" in str(faults.value)
    assert "missing is not defined" in str(faults.value)
