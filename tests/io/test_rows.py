import bz2
import csv
import datetime
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cruxtune.core.errors import InputError
from cruxtune.core.types import Rejection
from cruxtune.io.rows import Row, hash_source, is_hub_id, read_rows

ROWS = [
    {"code": 'def f(a, b):\n    return a + "é;" + b', "input": "'x,', \"y\"", "output": "'x,é;y'"},
    {"code": "def f(n):\n    return [n]", "input": "007", "output": "[7]"},
    {"code": "def f():\n    return {}", "input": "", "output": "{}"},
]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]
JSONL = "\n".join(LINES) + "\n"


def table(rows=ROWS, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_rows(folder / name))


def outline(items):
    return [(item.line, item.fields if isinstance(item, Row) else item.reason) for item in items]


SAVED_AS = {
    "plain.jsonl": JSONL,
    "mark.jsonl": JSONL.encode("utf-8-sig"),
    "powershell.jsonl": JSONL.replace("\n", "\r\n").encode("utf-16"),
    "unmarked.jsonl": JSONL.encode("utf-16-be"),
    "old-mac.JSONL": JSONL.replace("\n", "\r"),
    "packed.jsonl.gz": gzip.compress(JSONL.encode()),
    "unpacked-by-a-browser.jsonl.gz": JSONL,
    "packed.csv.bz2": bz2.compress(table().encode()),
    "pasted.jsonl": f"```json\n// three rows\n{JSONL}\n```\n",
    "joined.jsonl": f"{LINES[0]}{LINES[1]}\n\ufeff{LINES[2]}",
    "commas.jsonl": f"{LINES[0]},\n{LINES[1][:-1]},}}\n{LINES[2]}",
    "array.jsonl": json.dumps(ROWS, indent=2),
    "pretty.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "lines.json": JSONL,
    "array.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"version": 2, "data": ROWS}),
    "columns.json": json.dumps({key: [row[key] for row in ROWS] for key in ROWS[0]}),
    "pandas.json": json.dumps({k: dict(enumerate(row[k] for row in ROWS)) for k in ROWS[0]}),
    "no-extension": JSONL,
    "plain.csv": table(),
    "excel.csv": table(delimiter=";").replace("\n", "\r\n").encode("cp1252"),
    "tabs.txt": table(delimiter="\t").encode("utf-16"),
    "titled.csv": f"sep=,\nSource,my notebook\n\n{table()},,\n",
    "joined.csv": table(ROWS[:1]) + table(ROWS[1:]),
    "joined-with-marks.csv": f"\ufeff{table(ROWS[:1])}\ufeff{table(ROWS[1:])}",
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name):
    assert [row.fields for row in read(tmp_path, name, SAVED_AS[name])] == ROWS


def test_parquet_cells_become_json_values(tmp_path):
    import pyarrow
    from pyarrow import parquet

    rows = [{**row, "day": datetime.date(2024, 1, 2), "tags": [b"x"]} for row in ROWS]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "rows.parquet")
    found = [row.fields for row in read_rows(tmp_path / "rows.parquet")]
    assert found == [{**row, "day": "2024-01-02", "tags": ["x"]} for row in ROWS]


BROKEN = {
    "cut": (b'{"code": "def f(', "unreadable"),
    "number": (b"42", "unreadable"),
    "list": (b'[{"code": 1}]', "unreadable"),
    "cyrillic": ('{"code": "привет"}'.encode("cp1251"), "unreadable"),
    "long": (b'{"code": "' + b"x" * 3_000_000 + b'"}', "too_large"),
    "deep": (b'{"a":' * 101 + b"1" + b"}" * 101, "too_deep"),
    "bottomless": (b"[" * 200_000, "too_deep"),
    "deep array": (b'[{"a":' * 50_000, "too_deep"),
}


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_line_is_reported_by_number_and_costs_no_other(tmp_path, kind, position):
    text, reason = BROKEN[kind]
    lines, expected = [line.encode() for line in LINES], list(ROWS)
    lines.insert(position, text)
    expected.insert(position, reason)
    found = read(tmp_path, "rows.jsonl", b"\n".join(lines))
    assert outline(found) == list(enumerate(expected, start=1))
    assert len(json.dumps(found[position].to_row())) < 10_000


def test_nesting_up_to_the_limit_is_read(tmp_path):
    (row,) = read(tmp_path, "rows.jsonl", '{"b": [], "a":' + "[" * 99 + "]" * 99 + "}")
    assert isinstance(row, Row)


def test_a_broken_item_of_a_json_array_costs_no_other(tmp_path):
    text = json.dumps(ROWS, indent=2).replace('"007"', "007")
    assert outline(read(tmp_path, "rows.json", text)) == [
        (2, ROWS[0]),
        (7, "unreadable"),
        (12, ROWS[2]),
    ]


def test_an_array_that_is_cut_between_items_is_reported(tmp_path):
    *rows, last = read(tmp_path, "rows.json", json.dumps(ROWS, indent=2)[:-1])
    assert len(rows) == 3
    assert "closing bracket" in last.detail


def test_an_unclosed_quote_does_not_swallow_the_next_row(tmp_path):
    header, body = table().split("\n", 1)
    found = read(tmp_path, "rows.csv", f'{header}\n"def f(x):\n    return x,1,1\n{body}')
    assert outline(found) == [(2, "unreadable"), (4, ROWS[0]), (6, ROWS[1]), (8, ROWS[2])]


def test_an_unquoted_comma_is_not_read_as_another_column(tmp_path):
    (item,) = read(tmp_path, "rows.csv", "code,input,output\ndef f(*a): return 3,1,2,3\n")
    assert (item.line, item.reason) == (2, "unreadable")


def test_a_folder_of_python_files_gives_a_row_for_each_call(tmp_path):
    code = "LIMIT = 2\n\ndef clip(xs):\n    return xs[:LIMIT]"
    calls = "assert [1] == clip([1])\nif __name__ == '__main__':\n    print(clip('abc'))\n"
    (tmp_path / "clip.py").write_text(f"{code}\n\n{calls}")
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "bad.py").write_text("\ndef f(:\n")
    first, second, bad = read_rows(tmp_path)
    shared = {"code": code, "function_name": "clip"}
    assert first.fields == {"id": "clip:6", **shared, "input": "clip([1])", "output": "[1]"}
    assert second.fields == {"id": "clip:8", **shared, "input": "clip('abc')", "output": None}
    assert (bad.fields["file"], bad.line, bad.reason) == ("more/bad.py", 2, "syntax")


def test_a_folder_is_hashed_by_its_data_alone(tmp_path):
    (tmp_path / "a.jsonl").write_text(JSONL, encoding="utf-8")
    before = hash_source(tmp_path)
    (tmp_path / "README.md").write_text("notes")
    assert hash_source(tmp_path) == before
    (tmp_path / "b.jsonl").write_text(JSONL, encoding="utf-8")
    assert hash_source(tmp_path) != before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cut.jsonl.gz", gzip.compress(JSONL.encode())[:-20], "cut short"),
        ("book.xlsx", b"PK\x03\x04....", "workbook"),
        ("rows.parquet", b"code,input", "as Parquet"),
        ("rows.jsonl", b"version https://git-lfs.github.com/spec/v1\n", "LFS pointer"),
        ("rows.csv", b"code,input,code\n", "two columns are named 'code'"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path, name, content)


def test_a_mistyped_path_is_not_taken_for_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    assert is_hub_id("someone/functions-v0.1")
    assert is_hub_id("someone/functions:validation")
    assert is_hub_id("someone/functions:v0.1.2")
    for path in ("dta/rows.jsonl", "data/rows", "rows", "./a/b", "/a/b", "a/b/c"):
        assert not is_hub_id(path)


cells = st.text(st.characters(codec="utf-8", exclude_characters="\r"), max_size=12).map(str.strip)


def test_a_byte_order_mark_within_a_cell_is_part_of_its_text(tmp_path):
    (row,) = read(tmp_path, "rows.csv", table([{"code": "x\n\ufeffy"}]))
    assert row.fields == {"code": "x\n\ufeffy"}


@settings(max_examples=60)
@given(
    rows=st.lists(st.fixed_dictionaries({"code": cells.filter(bool), "note": cells}), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
)
def test_any_text_survives_a_table(tmp_path, rows, delimiter):
    rows = [row for row in rows if row["code"] != "code"] or [{"code": "x", "note": ""}]
    found = read(tmp_path, "rows.csv", table(rows, delimiter=delimiter))
    assert [row.fields for row in found] == rows


@settings(max_examples=150)
@given(
    pieces=st.lists(st.sampled_from([*'{}[]",:\n\r\0 ;', "code", "1", "\udce9", "é", LINES[1]])),
    name=st.sampled_from(["a.jsonl", "a.json", "a.csv", "a.py"]),
)
def test_no_content_crashes_a_reader(tmp_path, pieces, name):
    try:
        found = read(tmp_path, name, "".join(pieces).encode(errors="surrogateescape"))
    except InputError:
        found = []
    assert all(isinstance(item, (Row, Rejection)) and item.line >= 1 for item in found)
