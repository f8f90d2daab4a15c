"""Which benchmark items count as touched, and the accuracy on them and on the clean ones."""

import numpy as np

from cruxtune.analysis.overlap import accuracy_by_overlap, touched_items
from cruxtune.analysis.plateau.history import History
from cruxtune.core.files import write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder


def history(functions):
    scores = np.array([[0, 100], [0, 0], [100, 100], [0, 100]], float)
    return History((0, 9), tuple("abcd"), tuple(functions), scores)


def decontaminated(root, settings):
    def item(name, before, after, benchmark="own"):
        near = {"id": "row_1", "level": "minhash", "score": 0.6}
        found = {"before": before and near, "after": after and near}
        return {"benchmark": benchmark, "benchmark_id": name, **found}

    folder = RunFolder(root)
    items = [item("far", None, None), item("removed", 1, None), item("kept", 1, 1)]
    summary = {"benchmarks": ["own", "other"], "items": [*items, item("far", 1, 1, "other")]}
    write_json(folder.provenance, {"format_version": 1, "settings": settings})
    write_json(folder.decontam / "summary.json", summary)
    write_json(folder.split_summary, {"leaked": 0, "planted": 1})
    write_jsonl(folder.train_samples, [{"id": "row_1"}, {"leak": "hidden", "planted": "renamed"}])
    return folder


def test_an_item_is_touched_by_a_kept_neighbour_or_by_a_copy_that_no_scan_found(tmp_path):
    assert touched_items(decontaminated(tmp_path, {})) == {
        "kept": "a neighbour, row_1 (minhash, 0.60)",
        "hidden": "a planted renamed copy",
    }


def test_in_a_control_the_neighbours_that_the_level_removes_count_too(tmp_path):
    folder = decontaminated(tmp_path, {"split.control": True})
    assert set(touched_items(folder)) == {"removed", "kept", "hidden"}


def test_each_group_is_scored_in_percent_on_its_own_items():
    touched, clean = accuracy_by_overlap(history("fghi"), {"a", "b"})
    assert (touched.group, touched.before.value, touched.after.value) == ("touched", 0, 50)
    assert (clean.group, clean.after.value, clean.gain.value, clean.after.n) == (
        "clean",
        100,
        50,
        2,
    )
    assert [group.group for group in accuracy_by_overlap(history("fghi"), ())] == ["clean"]


def test_two_items_of_one_function_tell_less_than_two_of_different_ones():
    apart, together = (accuracy_by_overlap(history(f), "ab")[1].after for f in ("fghi", "fghh"))
    assert together.low < apart.low < 100
