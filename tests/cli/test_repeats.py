"""An option that is given twice is used or refused, in every command."""

from types import SimpleNamespace

import pytest
import typer.main
from typer.testing import CliRunner

from cruxtune.analysis.models.names import label_sources
from cruxtune.analysis.models.sources import Source
from cruxtune.cli.main import app
from cruxtune.core.errors import InputError

COMMANDS = typer.main.get_command(app).commands
OPTIONS = [
    pytest.param(command, option, id=f"{name} {option.opts[0]}")
    for name, command in COMMANDS.items()
    for option in command.params
    if option.param_type_name == "option"
]


def two_values(parameter):
    # Older versions of typer keep the choices on click's `type`.
    kind = getattr(parameter, "type_descriptor", None) or parameter.type
    return list(getattr(kind, "choices", None) or ["1", "2"])[:2]


def parse(command, option, *arguments):
    """The option's value as the command would get it. The command does not run."""
    needed = []
    for other in command.params:
        if other.required and other is not option:
            flag = other.opts[:1] if other.param_type_name == "option" else []
            needed += [*flag, two_values(other)[0]]
    return command.make_context(command.name, [*needed, *arguments]).params[option.name]


@pytest.mark.parametrize(("command", "option"), OPTIONS)
def test_an_option_given_twice_is_used_or_refused(command, option):
    flag = option.opts[0]
    if option.is_flag:
        assert parse(command, option, flag, flag) is True
        for opposite in option.secondary_opts:
            with pytest.raises(InputError, match="given twice"):
                parse(command, option, flag, opposite)
        return
    first, *others = two_values(option)
    if option.multiple:
        assert len(parse(command, option, flag, first, flag, others[0])) == 2
        return
    once = parse(command, option, flag, first)
    assert parse(command, option, flag, first, f"{flag}={first}") == once
    for second in others:
        with pytest.raises(InputError, match=f"{flag} is given twice, as '{first}.*as '{second}"):
            parse(command, option, flag, first, f"{flag}={second}", flag, first)


def test_two_spellings_of_one_value_are_one_value():
    arguments = ["model", "--out", "a", "--out", "a/", "--top-p", "0.5", "--top-p", ".50"]
    assert COMMANDS["evaluate"].make_context("evaluate", arguments).params["top_p"] == 0.5


def test_a_second_benchmark_stops_evaluate_before_any_work(cli, tmp_path):
    arguments = ["--benchmark", "a.jsonl", "--benchmark", "b.jsonl", "--out", tmp_path / "out"]
    result = cli("evaluate", "./model", *arguments)
    assert result.returncode == 2
    assert "--benchmark is given twice, as 'a.jsonl' and as 'b.jsonl'" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        "import rows.jsonl --column code=body --column code=text",
        "evaluate ./model --add-field code=body --add-field code=text",
        "generate --functions 1 --add-field code=body --add-field code=text",
    ],
)
def test_a_name_with_two_values_is_refused(tmp_path, arguments):
    with pytest.raises(InputError, match="code is given twice, as 'body' and as 'text'"):
        CliRunner().invoke(app, [*arguments.split(), f"--out={tmp_path}"], catch_exceptions=False)


def test_a_model_with_two_labels_is_refused(tmp_path):
    sources = [
        Source(SimpleNamespace(task="input"), tmp_path / name, {}) for name in ("seed=0", "seed=1")
    ]
    assert label_sources(sources, ["seed=0=a", "seed=1=b", "seed=0=a"]) == ["a", "b"]
    with pytest.raises(InputError, match="--label seed=0 is given twice"):
        label_sources(sources, ["seed=0=a", "seed=0=b"])


@pytest.mark.parametrize(
    ("overrides", "warns"),
    [
        (["train.max_steps=5", "train.max_steps=7"], True),
        (["train={max_steps: 5}", "train.max_steps=7"], True),
        (["train={max_steps: 7}", "train={batch_size: 4}", "train.max_steps=7"], False),
    ],
)
def test_the_later_override_of_a_key_is_used_and_a_warning_names_both(caplog, overrides, warns):
    result = CliRunner().invoke(app, ["run", "quickstart", *overrides, "--dry-run"])
    assert "  max_steps: 7\n" in result.stdout
    assert (f"train.max_steps=7 replaces {overrides[0]}" in caplog.text) == warns


def test_a_benchmark_named_both_by_option_and_by_override_must_be_the_same():
    arguments = ["quickstart", "--benchmark", "a.jsonl"]
    assert COMMANDS["run"].make_context("run", [*arguments, "benchmark=a.jsonl"])
    with pytest.raises(InputError, match=r"--benchmark a\.jsonl and benchmark=b\.jsonl"):
        COMMANDS["run"].make_context("run", [*arguments, "benchmark=b.jsonl"])
