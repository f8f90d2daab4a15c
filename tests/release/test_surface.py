"""A program, a command line or a config that was written for a release keeps working."""

import pytest

import cruxtune
from tests.release import outcomes, surface
from tests.release.conftest import RELEASES
from tests.release.matching import assert_holds, broken_calls
from tests.release.workspace import read_json


def broken(today, released):
    return [
        f"{name}: {problem}"
        for name, was in released.items()
        for problem in (broken_calls(today[name] or {}, was or {}) if name in today else ["gone"])
    ]


def test_the_first_release_is_pinned():
    assert "25677e8" in [release.name for release in RELEASES]


def test_every_public_name_takes_the_arguments_that_it_took(release):
    assert broken(surface.functions(), read_json(release / "surface.json")["functions"]) == []


def test_every_command_takes_the_arguments_and_flags_that_it_took(release):
    assert broken(surface.commands(), read_json(release / "surface.json")["commands"]) == []


def test_every_config_key_keeps_its_default_and_its_choices(release):
    released = read_json(release / "surface.json")["config keys"]
    assert list(broken_calls(surface.config_keys(), released)) == []


@pytest.mark.usefixtures("full_sandbox")
def test_returned_objects_keep_their_attributes_and_methods(recorded):
    today = outcomes.returned_objects()
    for name, members in recorded("returned-objects").items():
        assert broken(today[name], members) == [], name


@pytest.mark.usefixtures("full_sandbox")
def test_the_functions_return_what_they_returned(recorded):
    assert_holds(outcomes.returned_values(), recorded("returned-values"))


def test_bad_input_is_caught_as_either_public_error(stored):
    with pytest.raises(cruxtune.InputError) as raised:
        cruxtune.run("tiny.yaml", "new", overrides=["train.max_steps=many"])
    assert isinstance(raised.value, cruxtune.CruxtuneError)


def test_every_preset_keeps_the_settings_that_change_its_results(recorded):
    assert outcomes.presets() == recorded("presets")


def test_every_study_preset_keeps_its_runs_and_their_shared_folders(recorded):
    assert outcomes.study_presets() == recorded("study-presets")


@pytest.mark.parametrize(
    "changed",
    [
        lambda out, file, *, k=1: None,
        lambda file, folder, *, k=1: None,
        lambda file, *, out, k=1: None,
        lambda file, out, /, *, k=1: None,
        lambda file, out, *, k=2: None,
        lambda file, out, *, k: None,
        lambda file, out, *, k=1, more: None,
    ],
)
def test_a_change_that_breaks_a_call_is_told_from_an_addition(changed):
    released = surface.parameters(lambda file, out, *, k=1: None)
    extended = surface.parameters(lambda file, out=None, k=1, *, more=0: None)
    assert list(broken_calls(surface.parameters(changed), released))
    assert not list(broken_calls(extended, released))
