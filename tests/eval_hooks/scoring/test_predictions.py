import json

import pytest

from cruxtune.core.errors import InputError
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.tasks.protocol import task_class
from cruxtune.sandbox.pool import Sandbox
from tests.predictions import score_generations

ITEMS = [Sample(f"item_{n}", f"def f(x):\n    return x + {n}", "0", str(n)) for n in range(2)]


class WatchedSandbox(Sandbox):
    """A real sandbox that notes each payload with the CPU time that it was allowed."""

    def __init__(self):
        super().__init__()
        self.sent = []

    def map(self, driver, payloads, limits, **options):
        payloads = list(payloads)
        self.sent += [(payload, limits.cpu_seconds) for payload in payloads]
        return super().map(driver, payloads, limits, **options)


def verdicts(sandbox, sample, texts, rules="strict"):
    scored = score_generations({sample.id: texts}, [sample], "input", sandbox=sandbox)
    return scored.verdicts[rules][sample.id]


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("codellama-34b_temp0.8", "output"),
        ("gpt-4o+cot_temp0.2", "output"),
        ("gpt-4o+cot_temp0.2", "input"),
    ],
)
def test_reference_rules_give_the_published_verdicts(public_data, cruxeval, sandbox, name, task):
    published = json.loads((public_data / "published" / f"{name}_{task}.json").read_text())
    scored = score_generations(
        published["raw_generations"], cruxeval.samples, task, rules="reference", sandbox=sandbox
    )
    assert scored.results() == published["raw_scored_generations"]
    assert scored.pass_at(1).value == pytest.approx(published["pass_at_1"])
    assert scored.pass_at(5).value == pytest.approx(published["pass_at_5"])


def test_no_published_file_scores_otherwise_or_draws_a_warning(
    public_data, cruxeval, sandbox, monkeypatch
):
    """Their time-outs are endless loops, which need not be waited for."""
    monkeypatch.setattr("cruxtune.eval_hooks.scoring.trials.TIME_LIMIT_SECONDS", 0.1)
    differing = {}
    files = sorted((public_data / "published").glob("*.json"))
    for file in files:
        task, published = file.stem.rpartition("_")[2], json.loads(file.read_text())
        scored = score_generations(
            published["raw_generations"], cruxeval.samples, task, rules="reference", sandbox=sandbox
        )
        assert list(task_class(task)(rules="reference").doubts(scored, scored.generations)) == []
        theirs = published["raw_scored_generations"]
        if count := sum(sum(ours) != sum(theirs[i]) for i, ours in scored.results().items()):
            differing[file.stem] = count
    # That item's answer depends on the order of a set.
    assert (len(files), differing) == (14, {"gpt-4-0613_temp0.2_input": 1})


def test_reference_drops_what_strict_counts(sandbox):
    generations = {"item_0": ["f(0)", "no idea", "f(1)"], "item_1": ["f(5)", "no idea", "f(6)"]}
    scored = score_generations(generations, ITEMS, "input", sandbox=sandbox)
    assert scored.results() == {"item_0": [True, False, False], "item_1": [False] * 3}
    assert scored.results("reference") == {"item_0": [True, False], "item_1": [False] * 3}
    assert scored.pass_at(1).value == pytest.approx(100 / 6)
    assert scored.pass_at(1, "reference").value == 25
    assert scored.pass_at(5) is None
    assert scored.pass_at(5, "reference").value == 100
    assert list(scored.estimates("reference")) == ["pass@1"]


def test_literal_outputs_need_no_process():
    with WatchedSandbox() as box:
        generations = {"item_0": ["0", "1", "[0"], "item_1": ["1"]}
        assert score_generations(generations, ITEMS, "output", sandbox=box).kinds()["passed"] == 2
        assert box.sent == []


def test_an_endless_answer_gets_the_full_time_once_and_a_slow_one_passes():
    sample = Sample("item", "def f(n):\n    while n:\n        n -= 1\n    return n", "3", "0")
    with WatchedSandbox() as box:
        texts = ["f(-1)", "f(2_000_000)", "f(-1)", "f(1)"]
        assert verdicts(box, sample, texts) == ["timeout", "passed", "timeout", "passed"]
        assert [seconds for sent, seconds in box.sent if "f(-1)" in sent] == [3]


def test_a_function_that_swallows_interruptions_still_gets_its_full_time(sandbox):
    code = "def f(n):\n    try:\n        while n: n -= 1\n    except:\n        pass\n    return n"
    assert verdicts(sandbox, Sample("item", code, "3", "0"), ["f(2_000_000)"]) == ["passed"]


def test_no_answer_can_change_the_verdict_on_another(sandbox):
    code = "def f(xs, seen=[]):\n    seen += xs\n    return len(seen)"
    texts = [
        "f([1])",
        "f([2])",
        "f(setattr(__import__('builtins'), 'len', lambda _: 1) or [])",
        "f([(n for n in []).gi_frame.f_builtins.update(len=lambda _: 1)])",
        "f([\uff45xec('imp' 'ort builtins; builtins.len = lambda _: 1')])",
        "f([1, 2])",
    ]
    found = verdicts(sandbox, Sample("item", code, "[0]", "1"), texts, "reference")
    assert found == ["passed"] * 5 + ["wrong"]


def test_missing_and_unknown_ids_are_refused_by_name(sandbox):
    with pytest.raises(InputError, match=r"no generations for 1 id \(item_1\).*\(stray\)"):
        score_generations({"item_0": ["0"], "stray": ["0"]}, ITEMS, "output", sandbox=sandbox)


def test_scored_json_reads_back_as_it_was(sandbox, tmp_path):
    generations = {"item_0": ["The answer is 0.", "'\ud800'"], "item_1": ["1", "2"]}
    scored = score_generations(generations, ITEMS, "output", sandbox=sandbox, benchmark="sums")
    scored.write(tmp_path / "scored.json")
    assert read_scored(tmp_path / "scored.json") == scored
