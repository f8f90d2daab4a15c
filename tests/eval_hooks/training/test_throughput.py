from cruxtune.eval_hooks.training.throughput import Speedometer


def test_speed_covers_the_counted_laps_since_the_last_reading():
    now = 0
    speedometer = Speedometer(tokens=1000, clock=lambda: now)
    now += 2
    speedometer.count_lap()
    now += 500
    speedometer.skip_lap()
    now += 3
    speedometer.count_lap()
    assert speedometer.read(1050) == 10
    assert speedometer.read(1050) is None
    now += 4
    speedometer.count_lap()
    assert speedometer.read(1150) == 25
