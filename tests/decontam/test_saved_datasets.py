"""What `datasets` saved goes through decontamination, and `datasets` loads it again."""

import random

import pyarrow
import pytest
from datasets import Dataset, DatasetDict, concatenate_datasets, load_from_disk
from pyarrow import feather, ipc, parquet

from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json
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
    assert [row.fields for row in read_rows(saved)] == [FIRST, LEAK, LAST]
    assert [row.fields for row in read_rows(saved, split="test")] == [LEAK, LAST, LAST]
    with pytest.raises(InputError, match="Give the folder of one: train, test"):
        read_rows(saved, split="validation")


def test_the_shards_of_an_earlier_save_are_not_rows(saved, tmp_path):
    Dataset.from_list([LAST]).save_to_disk(saved / "train")
    assert [row.fields for row in read_rows(saved)] == [LAST]
    assert clean(saved / "train", tmp_path / "out")["rows"] == 1


@pytest.mark.parametrize("name", ["dataset_dict.json", "dataset_info.json", "state.json"])
def test_rows_under_the_name_of_a_description_are_examined(saved, tmp_path, name):
    write_json(saved / name, [LEAK, LAST])
    clean(saved, tmp_path / "out")
    assert read_json(tmp_path / "out/kept" / name) == [LAST]


def test_the_file_layout_keeps_its_types_and_metadata(tmp_path):
    table = pyarrow.Table.from_pylist([row | TYPED for row in (FIRST, LEAK, LAST) * 2], SCHEMA)
    feather.write_feather(table, tmp_path / "rows.feather", chunksize=4)
    clean(tmp_path / "rows.feather", tmp_path / "out")
    kept = ipc.open_file(tmp_path / "out/kept/rows.feather").read_all()
    assert kept.schema.equals(SCHEMA, check_metadata=True)
    assert kept.to_pylist() == [FIRST | TYPED, LAST | TYPED] * 2


@pytest.mark.parametrize(
    ("name", "write", "read"),
    [
        ("rows.arrow", feather.write_feather, feather.read_table),
        ("rows.parquet", parquet.write_table, parquet.read_table),
    ],
)
def test_string_views_are_kept(tmp_path, name, write, read):
    schema = pyarrow.schema(dict.fromkeys(FIRST, pyarrow.string_view()))
    write(pyarrow.Table.from_pylist([FIRST, LEAK, LAST], schema), tmp_path / name)
    clean(tmp_path / name, tmp_path / "out")
    kept = read(tmp_path / "out/kept" / name)
    assert (kept.schema, kept.to_pylist()) == (schema, [FIRST, LAST])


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
