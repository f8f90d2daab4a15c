"""What a reader is told beside the curves."""

import pytest

from cruxtune.analysis.curves import caveats


@pytest.mark.parametrize(("rate", "shown"), [(0.004, "0.4%"), (0.07, "7%"), (0.5, "50%")])
def test_a_leak_is_never_rounded_away(rate, shown):
    provenance = {"benchmark": {"name": "own", "items": 10}, "settings": {"split.leak_rate": rate}}
    (caveat,) = caveats([], provenance)
    assert caveat.startswith(f"Leak experiment: {shown} of")
