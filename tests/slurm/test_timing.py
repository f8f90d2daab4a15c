"""When training is told to stop: by the plan, by a setting, or by the measured speeds."""

import pytest

from cruxtune.core.config.cluster import MeasuredConfig
from cruxtune.core.config.load import load_config, preset_names
from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.slurm.folder import JobFolder
from cruxtune.slurm.measured import write_measured
from cruxtune.slurm.smoke import check_time_to_stop
from cruxtune.slurm.submit import submit

CHECKPOINT_GB = 33.7 * 12
"""33.7 billion parameters, each with two moments, in fp32."""


def warning(out, *overrides, config="paper-34b"):
    submit(config, out, overrides=overrides, dry_run=True)
    return int(JobFolder(out).option("train", "signal").removeprefix("B:USR1@"))


def with_slow_disk(*overrides):
    config = load_config("paper-34b", overrides)
    site = config.cluster.model_copy(update={"measured": MeasuredConfig(disk_gb_per_s=0.2)})
    return config.model_copy(update={"cluster": site})


def test_the_warning_leaves_time_for_a_write_in_flight_and_another(tmp_path):
    small = warning(tmp_path / "small", config="lora-7b")
    assert warning(tmp_path / "large") > 2 * CHECKPOINT_GB > small  # At 1 GB a second.


def test_the_warning_can_be_set_and_one_that_is_too_short_is_named(tmp_path, caplog):
    assert warning(tmp_path, "cluster.stop_warning=1:00:00") == 3600
    assert "Raise cluster.stop_warning" not in caplog.text
    assert warning(tmp_path, "cluster.stop_warning=5") == 300
    assert "Raise cluster.stop_warning" in caplog.text


def test_a_limit_that_restoring_would_use_up_is_refused(tmp_path):
    with pytest.raises(InputError, match="it would never train"):
        warning(tmp_path, "cluster.time_limit=40")


@pytest.mark.parametrize("preset", preset_names())
def test_a_limit_of_four_hours_takes_every_preset(tmp_path, preset, caplog):
    gpus = f"cluster.gpus_per_node={load_config(preset).cluster.gpus_per_node or 1}"
    assert warning(tmp_path, gpus, "cluster.time_limit=4:00:00", config=preset) <= 3600
    assert "cluster.time_limit" not in caplog.text


def test_a_slow_disk_fails_the_smoke_test_and_the_next_submission_allows_for_it(tmp_path):
    folder, slow = JobFolder(tmp_path), with_slow_disk()
    planned = warning(tmp_path)
    check_time_to_stop([load_config("paper-34b")], folder)
    with pytest.raises(CruxtuneError, match=f"would get {planned // 60}. Submit again"):
        check_time_to_stop([slow], folder)
    # A run that ends long before its limit is never warned.
    check_time_to_stop([with_slow_disk("cluster.time_limit=7-0")], folder)

    write_measured(slow.cluster, folder)
    assert warning(tmp_path) > 2 * CHECKPOINT_GB / 0.2
    check_time_to_stop([slow], folder)
    assert warning(tmp_path, "cluster.partition=other") == planned
