"""What a model says comes back as the answer that it meant."""

import pytest

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.eval_hooks.tasks.evaluation import Evaluation
from cruxtune.eval_hooks.tasks.protocol import task_class
from cruxtune.formats.lookup import prompt_style
from cruxtune.formats.question import Reply
from cruxtune.inference.generator import Completion, Sampling

SAMPLES = [
    Sample("a", "def f(x):\n    return x + 1", "1", "2"),
    Sample("b", "def f(x):\n    return x * 2", "[\n    7,\n]", "[7, 7]"),
]


class Reciter:
    """Says the given texts up to a stop string, the last prompt's first."""

    def __init__(self, texts):
        self.texts = texts

    def generate(self, prompts, sampling):
        for index in reversed(range(len(prompts))):
            yield index, [Completion(sampling.cut(self.texts[index]))] * sampling.samples


def stream_replies(model, samples, task, sampling, style):
    asked = task_class(task)(given_style=style)
    evaluation = Evaluation(asked, Benchmark("", samples), sampling, folder=None)
    return evaluation.ask(model, [sample.id for sample in samples])


def answers(texts, samples, task, style):
    stream = stream_replies(Reciter(texts), samples, task, Sampling(), style)
    return {item: replies[0].answer for item, replies in stream}


def test_a_reply_is_the_whole_assertion_up_to_the_lines_end():
    model, style = Reciter(["(1)\nassert 3 == f(2)", "([7])"]), prompt_style("assertion")
    assert dict(stream_replies(model, SAMPLES, "input", Sampling(samples=2), style)) == {
        "a": [Reply("assert 2 == f(1)", "f(1)", "stop")] * 2,
        "b": [Reply("assert [7, 7] == f([7])", "f([7])", "stop")] * 2,
    }


def test_an_assertions_message_or_comment_is_no_part_of_the_answer():
    texts = [" 2, 'off by one'", " [7, 7]  # doubled\nassert f([]) == []"]
    assert answers(texts, SAMPLES, "output", prompt_style("few-shot")) == {"a": "2", "b": "[7, 7]"}


def test_a_chat_model_may_mention_the_tags_before_it_answers():
    texts = [
        "<think>It goes between [ANSWER] and [/ANSWER].</think>[ANSWER]assert f(1) == 2[/ANSWER]",
        "Here it is, between [ANSWER] and [/ANSWER]:\n[ANSWER]\n[7, 7]\n[/ANSWER]\nAnything else?",
    ]
    style = prompt_style("assertion", chat=True)
    assert answers(texts, SAMPLES, "output", style) == {"a": "2", "b": "[7, 7]"}


@pytest.mark.parametrize("task", PREDICTION_TASKS)
@pytest.mark.parametrize(("name", "chat"), [("assertion", False), ("cot", False), ("cot", True)])
def test_the_benchmarks_own_answers_all_come_through(cruxeval, task, name, chat):
    def said(sample):
        if name == "assertion":
            return f" {sample.output}\n" if task == "output" else f"({sample.input})\n"
        sides = [sample.call, sample.output][:: 1 if task == "output" else -1]
        return f"So f(0) == 1.\n[/THOUGHT]\n[ANSWER]\nassert {' == '.join(sides)}\n[/ANSWER] f(2)"

    samples = cruxeval.samples
    found = answers([said(s) for s in samples], samples, task, prompt_style(name, chat=chat))
    assert found == {s.id: s.output if task == "output" else s.call for s in samples}
