"""What a drawn answer earns, given how it ended."""

import pytest

from cruxtune.core.types import PREDICTION_TASKS, Sample
from cruxtune.formats.lookup import trained_format
from cruxtune.inference.chat.turns import encode_asked
from cruxtune.inference.models import load_model, load_tokenizer
from cruxtune.inference.tokens import encode_continuations
from cruxtune.sandbox.pool import Sandbox
from cruxtune.train.reward.questions import RewardQuestion
from cruxtune.train.reward.rollouts import Rollouts
from tests.inference.chat.scripted import scripted_replies
from tests.train.runs import make_config, save_model

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("reward")]

SAMPLE = Sample("double", "def f(n):\n    return n * 2", "21", "42")
DRAFT = "Perhaps:\nassert f(21) == 42\n"
ANSWER = "[/THOUGHT]\n[ANSWER]\nassert f(21) == 42\n"


@pytest.fixture(scope="module")
def reward_of(tmp_path_factory):
    usual = make_config(save_model(tmp_path_factory.mktemp("model")))
    model, tokenizer = load_model(usual.model), load_tokenizer(usual.model)

    def reward(prompt, task, text, *, cut_off):
        train = usual.train.model_copy(update={"prompt": prompt})
        alone = usual.reward.model_copy(update={"samples": 1})
        config = usual.model_copy(update={"train": train, "reward": alone})
        (written,) = encode_continuations(tokenizer, [text])
        written = written if cut_off else [*written, tokenizer.eos_token_id]
        question = trained_format(train).ask(SAMPLE, task)
        asked = RewardQuestion(SAMPLE, task, question, len(written))
        with scripted_replies([encode_asked(tokenizer, [asked.posed()])[0] + written]):
            (group,) = Rollouts(config, tokenizer, sandbox).draw(model, None, 0, [(0, asked)])
        return group.rewards[0]

    with Sandbox(1) as sandbox:
        yield reward


@pytest.mark.parametrize("task", PREDICTION_TASKS)
def test_a_draft_in_reasoning_that_is_cut_off_earns_nothing(reward_of, task):
    assert reward_of("reasoning", task, DRAFT, cut_off=True) == 0
    assert reward_of("reasoning", task, DRAFT, cut_off=False) == 1
    assert reward_of("reasoning", task, DRAFT + ANSWER, cut_off=True) == 1


@pytest.mark.parametrize("cut_off", [False, True])
@pytest.mark.parametrize(
    ("prompt", "task", "text", "earned"),
    [
        ("assertion", "output", " 42", 1),
        ("assertion", "output", " 41\nassert f(21) == 42", 0),
        ("assertion", "input", "(21)\nassert 42 == f(0)", 1),
        ("assertion", "input", "(21", 0),
        ("trace", "output", "\n2\nreturn 42", 1),
        ("trace", "output", "\n2\n\ncall f(21)\nreturn 42", 0),
        ("trace", "input", "(20)\n2\nreturn 40\nno\ncall f(21)\n2", 1),
        ("trace", "input", "(21)\n2\nreturn 42\nok\n\ncall f(0)", 1),
    ],
)
def test_a_bare_answer_or_a_trace_earns_the_same_however_it_ends(
    reward_of, prompt, task, text, earned, cut_off
):
    assert reward_of(prompt, task, text, cut_off=cut_off) == earned
