"""Every reader of a user's file takes the same encodings, and refuses the same."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.core.text import decode_file
from cruxtune.core.types import Rejection, Sample
from cruxtune.eval_hooks.scoring.generations import read_object
from cruxtune.eval_hooks.tasks.code_writing.solution_files import read_code_generations
from cruxtune.formats.template import read_template
from cruxtune.io.rows import read_rows

SAMPLE = Sample(id="s", code="def f(): return 1", input="", output="1")


def only_code(path):
    (row,) = read_rows(path)
    if isinstance(row, Rejection):
        raise InputError(f"{path}, line {row.line}: {row.detail}")
    return row.fields["code"]


# Each file has its one value on line 2.
READERS = {
    "run.yaml": ("model:\n  name: %s\n", lambda path: load_config(path).model.name),
    "prompt.jinja": (
        "{{ code }}\n%s",
        lambda path: read_template(path)(SAMPLE, "output").partition("\n")[2],
    ),
    "generations.json": ('{\n"a": "%s"}', lambda path: read_object(path)["a"]),
    "solutions.json": ('{\n"a": "%s"}', lambda path: read_code_generations(path, {})["a"][0]),
    "rows.jsonl": ('\n{"code": "%s"}\n', only_code),
    "rows.json": ('[\n{"code": "%s"}\n]', only_code),
    "rows.csv": ("input;code\n1;%s\n", only_code),
}
WESTERN = ["è", "Größe", "CITTÀ", "aquí", "São João, ação", "päivää", "5 € \u2013 it\u2019s 20°C"]
OTHERS = {
    "cp1251": "привет",
    "koi8-r": "модель",
    "cp1253": "δοκιμή",
    "cp1250": "zażółć",
    "cp932": "日本語",
    "gbk": "模型",
    "cp949": "안녕",
}


def read(folder, name, value, encoding):
    text, reader = READERS[name]
    (folder / name).write_bytes((text % value).replace("\n", "\r\n").encode(encoding))
    return reader(folder / name)


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
def test_unicode_is_read_in_any_language_with_no_warning(tmp_path, caplog, name, encoding):
    values = [*WESTERN, *OTHERS.values(), "😀", "Ã©"]
    assert [read(tmp_path, name, value, encoding) for value in values] == values
    assert not caplog.text


@pytest.mark.parametrize("name", READERS)
def test_western_windows_text_is_read_with_one_warning(tmp_path, caplog, name):
    assert [read(tmp_path, name, value, "cp1252") for value in WESTERN] == WESTERN
    assert caplog.text.count(f"{name} is not UTF-8 and is read as Windows-1252") == 1


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("encoding", OTHERS)
def test_another_code_page_is_refused_with_the_line_and_the_fix(tmp_path, name, encoding):
    with pytest.raises(InputError, match=rf"{name}, line 2.*not UTF-8.*as UTF-8"):
        read(tmp_path, name, OTHERS[encoding], encoding)


@pytest.mark.parametrize(("encoding", "words"), [*OTHERS.items(), ("cp1252", "äöü")])
def test_a_config_opens_whatever_code_page_its_comments_are_in(tmp_path, encoding, words):
    text = f"# {words}\nmodel:\n  name: 'a #1'  # {words}\n"
    (tmp_path / "run.yaml").write_bytes(text.encode(encoding))
    assert load_config(tmp_path / "run.yaml").model.name == "a #1"


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r")))
def test_valid_utf8_is_never_misread(text):
    assert decode_file(f"# {text}".encode(), Path("any")) == f"# {text}"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_lie_megabytes_into_a_file(tmp_path, encoding):
    text = "input,code\n" + f"1,{'x' * 1000}\n" * 3000 + "1,café\n"
    (tmp_path / "rows.csv").write_bytes(text.encode(encoding))
    assert list(read_rows(tmp_path / "rows.csv"))[-1].fields["code"] == "café"


def test_a_line_that_is_not_utf8_changes_the_reading_of_no_other(tmp_path):
    sound = '{"code": "é и"}\n'.encode()
    western, damaged = b'{"code": "caf\xe9"}\n', sound.replace(b" \xd0", b" \xff")
    (tmp_path / "rows.jsonl").write_bytes(sound + western + damaged + sound)
    first, second, third, fourth = read_rows(tmp_path / "rows.jsonl")
    assert [row.fields["code"] for row in (first, second, fourth)] == ["é и", "café", "é и"]
    assert (third.line, third.reason) == (3, "unreadable")


@pytest.mark.parametrize(
    ("source", "encoding"),
    [("x = 'é'", "cp1252"), ("x = 'я'", "utf-16"), ("# coding: cp1251\nx = 'привет'", "cp1251")],
)
def test_python_is_read_alike_unless_it_declares_its_encoding(tmp_path, source, encoding):
    (tmp_path / "own.py").write_bytes(source.encode(encoding))
    assert only_code(tmp_path / "own.py") == source


@pytest.mark.parametrize("name", READERS)
def test_utf16_that_is_cut_within_a_character_is_refused(tmp_path, name):
    text, reader = READERS[name]
    (tmp_path / name).write_bytes((text % "é").encode("utf-16")[:-1])
    with pytest.raises(InputError, match=rf"{name}.*damaged or cut short"):
        reader(tmp_path / name)


def test_an_escaped_half_of_an_emoji_is_no_fault_of_encoding(tmp_path):
    (tmp_path / "rows.json").write_bytes('{"data": [{"code": "é \\ud83d"}]}'.encode())
    assert only_code(tmp_path / "rows.json") == "é \ud83d"


def test_generations_may_come_through_a_pipe():
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(json.dumps({"a": "é"}, ensure_ascii=False).encode("utf-16"))
    with os.fdopen(reading, "rb"):
        assert read_object(Path(f"/dev/fd/{reading}")) == {"a": "é"}
