import pytest

from cruxtune.data_prep.card import Profile, output_type, profile_samples


def test_the_benchmarks_profile_has_its_known_counts(cruxeval):
    profile = profile_samples(cruxeval.samples).to_json()
    types = {"str": 371, "list": 197, "int": 97, "dict": 67, "bool": 49, "tuple": 16}
    constructs = {"if": 378, "for": 327, "while": 87, "slice": 180, "comprehension": 67}
    assert types.items() <= profile["output_types"].items()
    assert constructs.items() <= profile["constructs"].items()
    assert (profile["arguments"]["1"], profile["arguments"]["2"]) == (440, 296)
    assert len(profile["methods"]) == 62


def test_shards_add_up_to_the_whole(cruxeval):
    samples, merged = cruxeval.samples[:90], Profile()
    for shard in (samples[40:], samples[:40]):
        merged.merge(profile_samples(shard).to_json())
    assert str(merged.to_json()) == str(profile_samples(samples).to_json())


@pytest.mark.parametrize("value", ["", "it's", -3, 2.5, None, True, [], (), {}, {1}, {1: 2}, b"x"])
def test_an_outputs_type_is_read_from_its_repr(value):
    assert output_type(repr(value)) == type(value).__name__
