import pytest

from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.time_spent import Launch, read_launches
from cruxtune.eval_hooks.training import stopwatch
from cruxtune.eval_hooks.training.stopwatch import (
    Stopwatch,
    recording_time,
    running_stopwatch,
    spent_on,
)


class Clock:
    now = 0

    def __call__(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(stopwatch, "Stopwatch", lambda folder=None: Stopwatch(folder, clock))
    return clock


def begin(step=0):
    running_stopwatch().launch = Launch("CPU", 1, False, step, step)
    running_stopwatch().switch("training")


def spent(folder):
    return [{name: s for name, s in one.seconds.items() if s} for one in read_launches(folder)]


def test_each_second_goes_to_the_innermost_activity_even_if_it_raises(tmp_path, clock):
    folder = RunFolder(tmp_path)

    def launch():
        with recording_time(folder):
            clock.now += 1
            begin()
            clock.now += 2
            with spent_on("evaluation"):
                clock.now += 4
                with spent_on("saving"):
                    clock.now += 8
                clock.now += 16
                raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            launch()
        clock.now += 1000
    assert spent(folder) == [{"start-up": 1, "training": 2, "evaluation": 20, "saving": 8}] * 2


def test_a_kill_would_find_the_record_at_most_ten_seconds_and_no_save_behind(tmp_path, clock):
    folder = RunFolder(tmp_path)
    with recording_time(folder):
        begin()
        for _ in range(14):
            clock.now += 1
            running_stopwatch().switch("training")
        assert spent(folder) == [{"training": 10}]
        with spent_on("saving"):
            clock.now += 1
        assert spent(folder) == [{"training": 14, "saving": 1}]


@pytest.mark.parametrize("text", ["", "{}", '[{"device": 1}]'])
def test_a_damaged_record_is_named_and_stops_nothing(tmp_path, clock, caplog, text):
    folder = RunFolder(tmp_path)
    folder.train.mkdir()
    folder.time_spent.write_text(text)
    with recording_time(folder):
        begin(step=7)
    assert "time.json is damaged" in caplog.text
    assert [launch.first_step for launch in read_launches(folder)] == [7]
