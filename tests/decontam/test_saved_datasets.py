"""What `datasets` saved goes through decontamination, and `datasets` loads it again."""

import random

import pyarrow
import pytest
from datasets import Dataset, DatasetDict, concatenate_datasets, load_from_disk
from pyarrow import feather, ipc

from cruxtune.core.errors import InputError
from cruxtune.io.rows import read_rows
from tests.decontam.test_shapes import FIRST, LAST, LEAK, SCHEMA, TYPED, clean


@pytest.fixture
def saved(tmp_path):
    splits = {"train": [FIRST, LEAK, LAST], "test": [LEAK, LAST, LAST]}
    DatasetDict({name: Dataset.from_list(rows) for name, rows in splits.items()}).save_to_disk(
        tmp_path / "saved", num_shards={"train": 3, "test": 1}
    )
    return tmp_path / "saved"


def test_the_splits_load_again_without_their_leaks(saved, tmp_path):
    summary = clean(saved, tmp_path / "out")
    kept = load_from_disk(tmp_path / "out/kept")
    assert {name: rows.to_list() for name, rows in kept.items()} == {
        "train": [FIRST, LAST],
        "test": [LAST, LAST],
    }
    assert (summary["rows"], summary["scanned"]["files"], summary["warnings"]) == (6, 4, [])


def test_no_cache_of_the_original_brings_a_removed_row_back(saved, tmp_path):
    other = load_from_disk(saved / "test").select([1])

    def mapped(folder):
        return concatenate_datasets([other, load_from_disk(folder)]).map(dict).to_list()

    assert LEAK in mapped(saved / "train")
    load_from_disk(saved / "train").map(dict)
    summary = clean(saved / "train", tmp_path / "out")
    assert mapped(tmp_path / "out/kept") == [LAST, FIRST, LAST]
    assert (summary["rows"], summary["scanned"]["files_left_out"]) == (3, 1)


def test_other_commands_read_only_the_rows(saved):
    load_from_disk(saved / "train").map(dict)
    assert [row.fields for row in read_rows(saved / "train")] == [FIRST, LEAK, LAST]


def test_the_file_layout_keeps_its_types_and_metadata(tmp_path):
    table = pyarrow.Table.from_pylist([row | TYPED for row in (FIRST, LEAK, LAST)], SCHEMA)
    feather.write_feather(table, tmp_path / "rows.arrow", chunksize=2)
    clean(tmp_path / "rows.arrow", tmp_path / "out")
    kept = ipc.open_file(tmp_path / "out/kept/rows.arrow").read_all()
    assert kept.schema.equals(SCHEMA, check_metadata=True)
    assert kept.to_pylist() == [FIRST | TYPED, LAST | TYPED]


def test_a_damaged_file_is_read_or_refused_by_name(saved):
    (file,), chance, refusals = saved.glob("test/*.arrow"), random.Random(0), []
    whole = file.read_bytes()
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.randrange(256)
        file.write_bytes(damaged)
        try:
            list(read_rows(file))
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(refusal.startswith(f"Cannot read {file} as Arrow") for refusal in refusals)
