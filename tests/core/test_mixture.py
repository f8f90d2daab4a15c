"""The keys of a mixture, and the division of examples among its sources."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.core.config.grid import load_grid
from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.errors import InputError
from cruxtune.core.mixture import apportion, equal_parts
from cruxtune.pipeline import own_settings

MIX = """
data:
  functions: 300
  filters: {skip: [length]}
  mix:
    made:   {source: synthesis, inputs: 2, weight: 0.5, filters: {base: runnable}}
    mine:   {source: import, file: mine.jsonl, weight: 0.3}
    replay: {source: text, file: chats.jsonl, weight: 0.2}
"""


@pytest.fixture
def mix(tmp_path):
    (tmp_path / "mix.yaml").write_text(MIX)
    return tmp_path / "mix.yaml"


@given(
    st.lists(st.integers(0, 1000), min_size=1, max_size=8).filter(any),
    st.integers(0, 300) | st.integers(0, 10**12),
)
def test_each_next_example_goes_to_one_source_and_keeps_all_near_their_share(parts, count):
    weights = {f"s{n}": part / 1000 for n, part in enumerate(parts)}
    before, after = apportion(count, weights), apportion(count + 1, weights)
    assert sum(before.values()) == count
    assert sorted(after[name] - before[name] for name in weights) == [0] * (len(parts) - 1) + [1]
    for name, part in zip(weights, parts, strict=True):
        assert abs(before[name] - count * part / sum(parts)) < (1 if len(parts) <= 3 else 2)
        assert part or not before[name]


def test_what_a_small_source_cannot_give_of_an_equal_part_comes_from_the_others():
    assert equal_parts(30, {"a": 100, "b": 4, "c": 100}) == {"a": 13, "b": 4, "c": 13}
    assert equal_parts(30, {"a": 5, "b": 4}) == {"a": 5, "b": 4}


def test_an_entry_takes_the_keys_beside_the_mix_and_an_override_changes_one_key(mix):
    data = load_config(mix, ["data.mix.made.seed=7", "data.mix.replay.weight=1.2"]).data
    made = data.mix["made"]
    assert (made.functions, made.inputs, made.seed, data.mix["mine"].seed) == (300, 2, 7, 0)
    assert (made.filters.base, made.filters.skip) == ("runnable", ("length",))
    assert data.shares == {"made": 0.25, "mine": 0.15, "replay": 0.6}
    assert not load_config(mix, ["data.mix=null"]).data.mix


def test_a_dumped_mixture_loads_as_it_was_and_its_entries_still_inherit(mix, tmp_path):
    config = load_config(mix, ["data.mix.mine.filters.skip=[]"])
    (tmp_path / "again.yaml").write_text(dump_config(config))
    assert load_config(tmp_path / "again.yaml") == config
    assert load_config(tmp_path / "again.yaml", ["data.seed=3"]).data.mix["made"].seed == 3


def test_clearing_the_mixture_undoes_all_before_it_and_nothing_after_it(mix, tmp_path):
    anew = load_config(mix, ["data.mix=null", "data.mix.made.weight=2", "data.mix.more.weight=1"])
    assert anew.data.weights == {"made": 2, "more": 1}
    # The config of a run with one source has cleared the mixture once already.
    (tmp_path / "plain.yaml").write_text(dump_config(load_config()))
    mix.write_text(f"extends: plain.yaml{MIX}")
    assert not load_config(mix, ["data.mix=null"]).data.mix
    arms = load_grid(mix, ["grid.arm={mixed: {}, single: {data.mix: null}}"])
    assert [len(point.config.data.mix) for point in arms] == [3, 0]


def test_what_one_arm_adds_to_a_mapping_does_not_reach_the_next():
    arms = "grid.arm={two: {eval.benchmarks.dev: dev.jsonl}, one: {}}"
    points = load_grid("quickstart", ["eval.benchmarks={live: live.jsonl}", arms])
    assert [list(point.config.eval.benchmarks) for point in points] == [["live", "dev"], ["live"]]
    cleared = load_config("quickstart", ["eval.benchmarks.dev=dev.jsonl", "eval.benchmarks=null"])
    assert cleared.eval.benchmarks == {}


def test_a_weight_changes_only_the_train_stage_and_an_operational_key_none(mix):
    def changed(override):
        one, other = load_config(mix), load_config(mix, [override])
        stages = ("data", "decontam", "train")
        return [s for s in stages if own_settings(one, s) != own_settings(other, s)]

    assert changed("data.mix.replay.weight=0") == ["train"]
    assert changed("data.mix.made.functions=9") == ["data"]
    assert changed("data.mix.more.weight=1") == ["data", "train"]
    assert changed("data.mix.mine.correct_outputs=true") == []


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.mix.made.wieght=1", "Did you mean 'weight'"),
        ("data.mix.reply.weight=0.1", "Did you mean data.mix.replay"),
        ("grid.data.mix.reply.weight=[0,0.1]", "Did you mean data.mix.replay"),
        ("data.mix.made.weight=-1", "data.mix.made.weight is '-1'"),
        ("data.mix.made.weight=.nan", "data.mix.made.weight is"),
        ("data.mix.more.seed=1", "data.mix.more needs a weight"),
        ("data.mix.made.mix.inner.weight=1", "unknown key"),
        ("data.mix.made=3", "is a section"),
        ("data.mix=[made]", "such as data.mix.NAME.source"),
        ("data.mix.a/b.weight=1", "name a source with"),
        ("data.mix.replay.file=null", "needs data.mix.replay.file"),
        ("data.mix.made.file=x.jsonl", "data.mix.made.file is read only with"),
        ("data.file=x.jsonl", "Move it into an entry"),
        ("data.mix.made.weight=0 data.mix.mine.weight=0", "a source of functions"),
        ("data.mix=null data.source=text", "in an entry of data.mix"),
        ("plant.share=0.1", "Set plant.share=0"),
        ("split.leak_rate=0.1", "Set split.leak_rate=0"),
        ("grid.data.inputs=[1,3]", "Vary data.mix.NAME.inputs"),
    ],
)
def test_a_mixture_that_cannot_be_meant_is_refused(mix, overrides, message):
    with pytest.raises(InputError, match=message):
        load_grid(mix, overrides.split())
