import re

import pytest

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.load import load_config
from cruxtune.core.config.recipe import RecipeConfig
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_jsonl
from cruxtune.core.filters import PAPER, RUNNABLE
from cruxtune.core.types import Sample
from cruxtune.data_prep.execution.executor import Executor
from cruxtune.data_prep.generate import generate
from cruxtune.data_prep.sources import recipe
from cruxtune.data_prep.sources import recipe_prompts as prompts
from cruxtune.data_prep.stage import build_data, build_shards
from cruxtune.inference.backends import open_generator
from cruxtune.inference.generator import Completion
from tests.inference.servers import completion, scripted_server

DEMONSTRATIONS = (*prompts.STRING_DEMONSTRATIONS, *prompts.CONTAINER_DEMONSTRATIONS)


def test_the_examples_shown_use_their_method_and_pass_the_papers_filters():
    assert all(f".{shown.method.partition('.')[2]}(" in shown.code for shown in DEMONSTRATIONS)
    samples = [Sample("", d.code, text, "") for d in DEMONSTRATIONS for text in d.inputs]
    with Executor(PAPER, 1) as executor:
        assert [verdict.detail for verdict in executor.run(samples)] == [""] * 50


def test_prompts_go_through_all_methods_and_all_pairs_of_examples():
    asked = [re.findall(r"uses (\S+),", prompts.recipe_prompt(n, 5, 0)) for n in range(400)]
    assert len({method for *_, method in asked[:69]}) == 69
    assert len({frozenset(shown) for *shown, _ in asked}) == 25


def test_a_completion_gives_its_function_and_each_whole_call_once():
    code = "def f(s):\n    t = s * 2\n\n    return t"
    calls = "f('a)')  # one\nprint(f([1]))\nassert f(2) == 5\nf('a)')\nSome words.\ng(1)\nf('cut"
    assert recipe.parse_completion(f"{code}\n\n{calls}") == (code, ["'a)'", "[1]", "2"])


class ScriptedModel:
    TEXTS = (
        "(s):\n    return s.title()\n\nf('ab')\nf(1)\nf('over the count')",
        "(s):\n    return s.title()\n\nf('cd')",
        "(s):\n    return s",
        "(n):\n    return -n\nf(1)\nf(2)",
    )

    def __init__(self):
        self.asked = []

    def generate(self, prompts, sampling):
        for index, prompt in reversed(list(enumerate(prompts))):
            self.asked.append(prompt.key)
            if len(self.asked) == 3:
                raise KeyboardInterrupt
            yield index, [Completion(self.TEXTS[int(prompt.key)])]


def write(out, config, functions):
    options = {"inputs": 2, "seed": 0, "filters": RUNNABLE, "benchmark": None, "workers": 1}
    return recipe.write_with_model(config, out, functions=functions, **options)


def test_an_interrupted_recipe_asks_only_for_the_rest_and_reports_its_yield(tmp_path, monkeypatch):
    model = ScriptedModel()
    monkeypatch.setattr(recipe, "open_generator", lambda *arguments, **options: model)
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, RecipeConfig(), 4)
    summary = write(tmp_path, RecipeConfig(), 4)
    assert model.asked == ["3", "2", "1", "1", "0"]
    assert [row["output"] for row in read_jsonl(tmp_path / "samples.jsonl")] == ["'Ab'", "-1", "-2"]
    assert summary["reasons"] == {"exception": 1, "duplicate": 1, "no_input": 1}
    assert summary["yield"] == {"functions": 2 / 4, "samples": 3 / 8}


def test_an_endpoints_failure_is_retried_and_a_reply_without_an_answer_rejected(tmp_path, caplog):
    function = "(n):\n    return -n\nf(1)"
    script = iter(
        [
            completion(f"{function}\nf(2)", "abort"),
            completion(function),
            completion("(n):\n    return n\nf(1)", "content_filter"),
            completion(""),
        ]
    )
    with scripted_server(lambda _: next(script)) as (address, requests):
        overrides = [f"endpoint={address}", "concurrency=1", "drop_fields=[seed]"]
        overrides += ["add_fields={top_k: 0, extra: {think: false}}"]
        config = load_config("quickstart", [f"data.recipe.{one}" for one in overrides]).data.recipe
        summary = write(tmp_path, config, 3)
    assert [row["output"] for row in read_jsonl(tmp_path / "samples.jsonl")] == ["-1"]
    assert summary["reasons"] == summary["endings"] == {"filtered": 1, "empty": 1}
    assert "1 of 3 completions are rejected because the server's content filter" in caplog.text
    added = {"top_k": 0, "extra": {"think": False}}
    assert (summary["drop_fields"], summary["add_fields"]) == (["seed"], added)
    assert added.items() <= requests[0].json.items()
    assert "seed" not in requests[0].json


def test_completions_are_reused_only_if_prompts_fitted_and_the_fields_are_the_same(tmp_path):
    def respond(_):
        return completion("(n):\n    return -n\nf(1)") if roomy else (400, "over the context size")

    with scripted_server(respond) as (address, _):
        options = {"model": "served", "endpoint": address, "filters": "runnable", "workers": 1}
        roomy = False
        with pytest.raises(InputError, match="No prompt fits"):
            generate(1, tmp_path, **options)
        roomy = True
        assert generate(1, tmp_path, add_fields={"top_k": 0}, **options)["samples"] == 1
    with pytest.raises(InputError, match=r"recipe\.add_fields was"):
        generate(1, tmp_path, **options)


@pytest.mark.slow
def test_a_real_model_is_asked_and_its_nonsense_rejected(tiny_model, tmp_path):
    summary = write(tmp_path, RecipeConfig(model=str(tiny_model), max_new_tokens=4), 2)
    assert (summary["samples"], summary["rejected"]) == (0, 2)
    texts = [row["text"] for row in read_jsonl(tmp_path / "rejected.jsonl")]
    assert len(set(texts)) == 2
    assert all(text.startswith("def f") for text in texts)


@pytest.mark.slow
def test_the_tasks_of_an_array_write_in_bf16_what_one_job_does(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "PROMPTS_AT_ONCE", 2)
    loads = []

    def in_bf16(*arguments, **options):
        loads.append(arguments)
        return open_generator(*arguments, **options, dtype="bf16")

    monkeypatch.setattr(recipe, "open_generator", in_bf16)
    settings = {"model": str(tiny_model), "max_new_tokens": 4}
    config = DataConfig(source="recipe", functions=5, inputs=2, recipe=settings)
    whole, shared = tmp_path / "whole", tmp_path / "shared"
    build_data(config, whole, benchmark=None, workers=1)
    for part, left in ((1, [0, 1, 4]), (1, [0, 1, 4]), (0, [])):
        build_shards(config, shared, part=part, parts=2, workers=1)
        assert recipe.unwritten(shared, 5) == left
    build_data(config, shared, benchmark=None, workers=1)
    assert len(loads) == 3, "Neither a finished task nor the merge loads the model."
    assert len({row["text"] for row in read_jsonl(whole / "rejected.jsonl")}) == 5
    for name in ("samples.jsonl", "rejected.jsonl", "summary.json"):
        assert (shared / name).read_bytes() == (whole / name).read_bytes()
