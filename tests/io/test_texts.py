"""Rows of text and of chats, as people save them."""

import csv
import json

import pytest

from cruxtune.core.errors import InputError
from cruxtune.core.files import write_jsonl
from cruxtune.core.types import Rejection
from cruxtune.io.texts import read_texts

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def read(path, columns=None):
    rows = read_texts(path, columns or {})
    return [row.reason if isinstance(row, Rejection) else row.fields for row in rows]


def test_each_row_is_a_text_a_chat_or_rejected_with_a_reason(tmp_path):
    parts = [{"type": "text", "text": "H"}, {"type": "text", "text": "i"}]
    rows = [
        {"id": 7, "Text": "Prose", "url": "unused"},
        {"text": None, "messages": CHAT},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]},
        {"messages": [{"role": "user", "content": parts}, CHAT[1]]},
        {"text": "  "},
        {"messages": CHAT[:1]},
        {"messages": ["Hi"]},
        {"messages": [{"role": "user", "content": [{"type": "image"}]}, CHAT[1]]},
        {"messages": [CHAT[0], {**CHAT[1], "tool_calls": [{"name": "f"}]}]},
    ]
    write_jsonl(tmp_path / "rows.jsonl", rows)
    assert read(tmp_path / "rows.jsonl") == [
        {"id": "7", "text": "Prose"},
        *({"id": f"row_{n}", "messages": CHAT} for n in (1, 2, 3)),
        *("no_text", "no_reply", "bad_messages", "bad_messages", "tool_call"),
    ]


def test_a_table_holds_chats_as_json_and_a_named_column_comes_first(tmp_path):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["messages", "body"], [json.dumps(CHAT), "One\nTwo"]])
    assert read(tmp_path / "rows.csv") == [{"id": "row_0", "messages": CHAT}]
    assert read(tmp_path / "rows.csv", {"text": "body"}) == [{"id": "row_0", "text": "One\nTwo"}]


def test_a_file_with_no_text_is_refused_with_its_columns(tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", [{"body": "Prose"}])
    with pytest.raises(InputError, match=r"Line 1: .*'body'.*columns: \{text: NAME\}"):
        read(tmp_path / "rows.jsonl")
