"""Rows of any shape are read whole, and a corpus comes back in its own files and formats."""

import bz2
import csv
import datetime
import decimal
import gzip
import io
import json
import lzma

import pyarrow
import pytest
from pyarrow import parquet

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.decontam.stage import decontaminate
from cruxtune.io.row_texts import joined_texts
from tests.decontam.corpus import ROWS, STAIRS, WEAVE, removals, write_benchmark

RENAMED = ROWS["canonical"]["code"]
CLEAN = ROWS["unrelated"]["code"]
HEAD, BODY = STAIRS.split("\n")


def clean(source, out, **options):
    benchmark = write_benchmark(out.parent / "toy.jsonl")
    return decontaminate(source, out, benchmarks=[benchmark], workers=1, **options)


def turns(*texts):
    return [{"role": "user", "content": text} for text in texts]


LEAKS = {
    "messages[1].content": {"messages": turns("Hi", f"Try this:\n```python\n{WEAVE}\n```\nOK?")},
    "instruction": {"instruction": f"Test it.\n\n{WEAVE}\n\nBe brief.", "solution": CLEAN},
    "a.b[0][0].c": {"a": {"b": [[{"c": f"See\n\n{WEAVE}"}]], "n": 3}},
    "cells[0].source": {"cells": [{"source": f"x = 1\n{WEAVE}".splitlines(keepends=True)}]},
    "lines": {"lines": WEAVE.split("\n")},
    "x.y'": {"x.y": "harmless", "x": {"y": WEAVE}},
    "code": {"code": f"```python\n{WEAVE}\n```"},
    "text": {"code": None, "text": WEAVE},
}


def test_a_copy_is_removed_from_any_field_and_the_removal_says_where(tmp_path):
    harmless = [{"messages": turns("Good morning")}, {"tokens": [1, 2]}, {"text": ""}]
    split = {"id": "split", "prompt": f"{HEAD}\n", "n": "1", "completion": BODY}
    rows = [*({"id": path, **row} for path, row in LEAKS.items()), split, *harmless, {"code": ""}]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    summary = clean(tmp_path / "rows.jsonl", out := tmp_path / "out")
    removed = removals(out)
    assert removed.pop("split")["field"] == "prompt+completion"
    assert {name: row["field"] for name, row in removed.items()} == {path: path for path in LEAKS}
    start, end = removed["messages[1].content"]["span"]
    assert LEAKS["messages[1].content"]["messages"][1]["content"][start:end] == WEAVE
    assert removed["code"]["span"] == [10, 10 + len(WEAVE)]
    matched = list(read_jsonl(out / "matches.jsonl"))
    assert [row["matches"][0]["text"] for row in matched] == [WEAVE] * len(LEAKS) + [STAIRS]
    assert list(read_jsonl(out / "kept.jsonl")) == harmless
    assert [row["reason"] for row in read_jsonl(out / "rejected.jsonl")] == ["no_code"]
    assert summary["scanned"]["fields"]["messages[].content"]["texts"] == 3
    assert summary["scanned"]["rows_without_text"] == 2


def test_fields_narrow_the_scan_and_a_mistyped_one_costs_nothing(tmp_path):
    write_jsonl(rows := tmp_path / "rows.jsonl", ({"id": p, **row} for p, row in LEAKS.items()))
    with pytest.raises(InputError, match=r"'mesages.content'. Did you mean 'messages\[\].content'"):
        clean(rows, out := tmp_path / "out", fields=["mesages.content"])
    summary = clean(rows, out, fields=["messages.content", "solution", "a"])
    assert list(removals(out)) == ["messages[1].content", "a.b[0][0].c"]
    assert summary["scanned"]["fields"].keys() == {"messages[].content", "solution", "a.b[][].c"}
    with pytest.raises(InputError, match="fields was"):
        clean(rows, out)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"level": "pair"}, "pair level examined NOTHING"),
        ({}, "minhash levels examined NOTHING"),
        ({"level": "none", "deduplicate": True}, "--deduplicate examined NOTHING"),
    ],
)
def test_a_level_that_could_examine_nothing_says_so_every_time(tmp_path, caplog, options, warning):
    write_jsonl(tmp_path / "rows.jsonl", [{"text": "It rained all day."}])
    for _ in range(2):
        clean(tmp_path / "rows.jsonl", tmp_path / "out", **options)
    assert caplog.text.count(warning) == 2


def test_a_corpus_without_text_is_refused(tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", [{"input_ids": [5, 7]}])
    with pytest.raises(InputError, match="holds no text"):
        clean(tmp_path / "rows.jsonl", tmp_path / "out")


FIRST = {"q": "Say é", "a": "def g(a):\n    return a, result\n"}
LEAK, LAST = {"q": "And?", "a": f"So:\n\n{WEAVE}"}, {"q": "007", "a": 'Say "no"'}


def lines(rows):
    return "".join(json.dumps(r, ensure_ascii=False, separators=",:") + "\r\n" for r in rows)


def table(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), ["q", "a"], **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def unzstd(data):
    return pyarrow.CompressedInputStream(pyarrow.BufferReader(data), "zstd").read()


SAME_BYTES = {
    "a.jsonl": (lambda rows: lines(rows).encode("utf-8-sig"), bytes),
    "in/a.jsonl": (lambda rows: lines(rows).encode("utf-16"), bytes),
    "b.jsonl.gz": (lambda rows: gzip.compress(lines(rows).encode()), gzip.decompress),
    "c.json.xz": (lambda rows: lzma.compress(lines(rows).encode()), lzma.decompress),
    "d.jsonl.zst": (lambda rows: pyarrow.compress(lines(rows).encode(), "zstd", True), unzstd),
    "e.csv": (lambda rows: table(rows, delimiter=";").encode("cp1252"), bytes),
    "f.tsv.bz2": (lambda rows: bz2.compress(table(rows, delimiter="\t").encode()), bz2.decompress),
}
SAME_DOCUMENT = {
    "array.json": list,
    "wrapped.json": lambda rows: {"version": 2, "data": rows},
    "columns.json": lambda rows: {key: [row[key] for row in rows] for key in FIRST},
    "pandas.json": lambda rows: {k: {str(len(row["q"])): row[k] for row in rows} for k in FIRST},
    "keyed.json": lambda rows: {row["q"]: row for row in rows},
}
SCHEMA = pyarrow.schema(
    {
        "q": pyarrow.dictionary(pyarrow.int8(), pyarrow.string()),
        "a": pyarrow.large_string(),
        "day": pyarrow.date32(),
        "price": pyarrow.decimal128(5, 2),
        "tags": pyarrow.list_(pyarrow.struct({"n": pyarrow.uint8(), "raw": pyarrow.binary()})),
    },
    metadata={"made": "here"},
)
TYPED = {
    "day": datetime.date(2024, 1, 2),
    "price": decimal.Decimal("1.10"),
    "tags": [{"n": None, "raw": b"\xff"}],
}


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """A folder with the same three rows in every format, and what is kept of it."""
    folder, rows = tmp_path_factory.mktemp("shapes") / "corpus", [FIRST, LEAK, LAST]
    (folder / "in").mkdir(parents=True)
    for name, (encode, _) in SAME_BYTES.items():
        (folder / name).write_bytes(encode(rows))
    for name, arrange in SAME_DOCUMENT.items():
        (folder / name).write_text(json.dumps(arrange(rows), indent=1))
    for name, some in (("typed.parquet", rows), ("gone.parquet", [LEAK])):
        typed = pyarrow.Table.from_pylist([row | TYPED for row in some], SCHEMA)
        parquet.write_table(typed, folder / name, compression="zstd", row_group_size=2)
    (folder / "rough.jsonl").write_text(f"{{oops\n{json.dumps(LEAK)}{json.dumps(LAST)}\n")
    (folder / "README.md").write_text("About")
    summary = clean(folder, folder.parent / "out")
    return folder, folder.parent / "out" / "kept", summary


@pytest.mark.parametrize("name", SAME_BYTES)
def test_lines_and_tables_come_back_byte_for_byte(shards, name):
    encode, unpack = SAME_BYTES[name]
    assert unpack((shards[1] / name).read_bytes()) == unpack(encode([FIRST, LAST]))


@pytest.mark.parametrize("name", SAME_DOCUMENT)
def test_a_json_document_keeps_its_structure(shards, name):
    assert json.loads((shards[1] / name).read_text()) == SAME_DOCUMENT[name]([FIRST, LAST])


def test_code_beside_a_list_of_objects_is_examined(tmp_path):
    notes = [{"stars": 1}, {"stars": 2}]
    documents = {
        "columns.json": {"text": [WEAVE, "Hi"], "notes": notes},
        "task.json": {"solutions": [WEAVE], "notes": notes},
    }
    (corpus := tmp_path / "corpus").mkdir()
    for name, document in documents.items():
        (corpus / name).write_text(json.dumps(document))
    clean(corpus, tmp_path / "out")
    kept = tmp_path / "out" / "kept"
    assert json.loads((kept / "columns.json").read_text()) == {"text": ["Hi"], "notes": notes[1:]}
    assert not (kept / "task.json").read_text()


def test_parquet_keeps_its_types_metadata_and_compression(shards):
    before, after = (parquet.ParquetFile(folder / "typed.parquet") for folder in shards[:2])
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert after.read().to_pylist() == [FIRST | TYPED, LAST | TYPED]
    assert after.metadata.row_group(0).column(1).compression == "ZSTD"
    emptied = parquet.read_table(shards[1] / "gone.parquet")
    assert (len(emptied), emptied.schema) == (0, before.schema_arrow)


def test_every_row_of_every_shard_lands_in_one_file(shards):
    _, kept, summary = shards
    whole = len(SAME_BYTES) + len(SAME_DOCUMENT) + 1
    expected = {"kept": 2 * whole + 1, "removed": whole + 2, "rejected": 1}
    written = {name: len(list(read_jsonl(kept.parent / f"{name}.jsonl"))) for name in expected}
    assert written == expected == {name: summary[name] for name in expected}
    assert list(read_jsonl(kept / "rough.jsonl")) == [LAST]
    assert "README.md" in summary["warnings"][0]


def test_a_source_tree_comes_back_as_a_tree(tmp_path):
    notebook = {"cells": [{"cell_type": "code", "source": RENAMED.splitlines(keepends=True)}]}
    stay = {
        "pkg/__init__.py": b"",
        "pkg/clean.py": f"# coding: latin-1\r\n{CLEAN}  # é\r\n".encode("latin-1"),
        "pkg/python2.py": b"print 'hello'\n",
        "pkg/long.py": b"# Far more than a sample may hold.\n" * 4000,
        "package.json": b'{"name":   "x"}',
        "logo.png": b"\x89PNG\r\n\x1a\n\0\0",
    }
    go = {
        "pkg/deep/util.py": f"import os\n\n\n{CLEAN}\n\n\n{RENAMED}\n",
        "pkg/guarded.py": 'if __name__ == "__main__":\n    ' + WEAVE.replace("\n", "\n    "),
        "docs/guide.md": f"# Guide\n\n```python\n{WEAVE}\n```\n",
        "try.ipynb": json.dumps(notebook, indent=1),
        "pairs.py": f"{WEAVE}\n\nassert f('akbc', '-') == 'KK~a~b~c'\nassert f('a', '-') == 'a'\n",
    }
    tree = tmp_path / "tree"
    for name, content in (stay | {name: text.encode() for name, text in go.items()}).items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(content)
    options = {"benchmarks": [write_benchmark(tmp_path / "toy.jsonl")], "workers": 1}
    summary = decontaminate(tree, out := tree / "clean", **options)
    files = (file for file in (out / "kept").rglob("*") if file.is_file())
    assert {str(file.relative_to(out / "kept")): file.read_bytes() for file in files} == stay
    removed = removals(out)
    assert {row["file"] for row in removed.values()} == go.keys()
    assert go["pkg/deep/util.py"][slice(*removed["util"]["span"])].strip() == RENAMED
    assert (removed["pairs:12"]["level"], removed["pairs:13"]["level"]) == ("pair", "function")
    assert summary["scanned"]["binary_files"] == 1
    assert decontaminate(tree, out, **options) == summary


@pytest.mark.parametrize(("name", "left_out"), [("a.py", 4), ("a.jsonl", 2)])
def test_what_a_folder_loses_unexamined_is_named(tmp_path, name, left_out):
    for file in (name, ".git/HEAD", ".hidden/b.py", ".c.py", "__pycache__/a.pyc"):
        write_jsonl(tmp_path / "in" / file, [LAST])
    (tmp_path / "in/linked").symlink_to(tmp_path / "in/.hidden")
    (tmp_path / "in/broken.jsonl").symlink_to("gone")
    summary = clean(tmp_path / "in", tmp_path / "out")
    assert [file.name for file in (tmp_path / "out/kept").iterdir()] == [name]
    assert summary["scanned"]["files_left_out"] == left_out
    assert any("neither examined nor kept" in warning for warning in summary["warnings"])


def test_a_text_file_is_not_cut_into_the_rows_of_a_table(tmp_path):
    (tmp_path / "notes.txt").write_text(f"Notes, part one\n\ninput\n{WEAVE}\n")
    assert clean(tmp_path / "notes.txt", tmp_path / "out")["removed"] == 1


@pytest.mark.parametrize(
    ("source", "out"), [("a", "a"), ("a/kept", "a"), ("a/kept/rows.jsonl", "a"), ("link", "a")]
)
def test_the_input_is_never_written_over(tmp_path, source, out):
    write_jsonl(rows := tmp_path / "a/kept/rows.jsonl", [LEAK])
    (tmp_path / "link").symlink_to(rows)
    with pytest.raises(InputError, match="would be overwritten"):
        clean(tmp_path / source, tmp_path / out)
    assert list(read_jsonl(rows)) == [LEAK]


def test_an_indented_text_is_not_joined_to_itself():
    body = "    def f(x):\n        return x"
    assert joined_texts({"id": "7", "text": body}) == {}
    assert list(joined_texts({"text": body, "head": "def g():"})) == ["head+text"]


def test_a_kept_row_that_has_a_match_stays_in_its_place(tmp_path):
    texts = ["Before", f"See:\n\n{RENAMED}", "Between", WEAVE, "After"]
    write_jsonl(rows := tmp_path / "rows.jsonl", ({"text": text} for text in texts))
    clean(rows, out := tmp_path / "out", level="function")
    assert [row["removed"] for row in read_jsonl(out / "matches.jsonl")] == [False, True]
    lines = rows.read_bytes().splitlines(keepends=True)
    for kept in (out / "kept.jsonl", out / "kept" / "rows.jsonl"):
        assert kept.read_bytes() == b"".join(lines[:3] + lines[4:])
