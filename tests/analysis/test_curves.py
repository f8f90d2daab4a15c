"""What a reader is told beside the curves."""

import re

import pytest

from cruxtune.analysis.curves import Curve, caveats, floor_caveats
from cruxtune.core.run_folder.metrics import Metric


@pytest.mark.parametrize(("rate", "shown"), [(0.004, "0.4%"), (0.07, "7%"), (0.5, "50%")])
def test_a_leak_is_never_rounded_away(rate, shown):
    provenance = {"benchmark": {"name": "own", "items": 10}, "settings": {"split.leak_rate": rate}}
    (caveat,) = caveats([], provenance)
    assert caveat.startswith(f"Leak experiment: {shown} of")


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"plant.share": 0.5}, "50% of the tested items.*contaminated on purpose"),
        ({"split.control": True, "decontam.level": "ngram"}, "not decontaminated.*at random"),
        ({"decontam.level": "none"}, "not decontaminated"),
    ],
)
def test_a_run_that_may_hold_benchmark_items_says_so(settings, warning):
    (caveat,) = caveats([], {"benchmark": {"name": "own", "items": 10}, "settings": settings})
    assert re.search(warning, caveat)


@pytest.mark.parametrize(
    ("split", "low", "notes"), [("test", 17, 1), ("test", 18, 0), ("train", 17, 0)]
)
def test_a_test_score_is_flagged_unless_its_interval_clears_the_echo_floor(split, low, notes):
    last = Metric(9, split, "output", "pass@1", 21, low, 25)
    assert len(floor_caveats([Curve(split, "output", (last,), 17.4, "echo_first")])) == notes
