"""A stop request in the middle of an evaluation, in one process."""

import pytest
import torch

from cruxtune.core.errors import PausedError
from cruxtune.eval_hooks.tasks.evaluation import Evaluation
from cruxtune.eval_hooks.training.best_step import evaluated_steps
from cruxtune.train.checkpoint.checkpoints import list_checkpoints
from cruxtune.train.distributed.launch import train
from tests.train.runs import (
    SOME_EVALUATION,
    make_config,
    make_run,
    reward_config,
    save_model,
    saved_tensors,
)
from tests.train.stop_requests import flag_raised, results

pytestmark = pytest.mark.slow

# A few at a time, so that some of the 14 questions are answered before others begin.
EVALUATION = SOME_EVALUATION | {"every": 2, "batch_size": 4}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


def pause(config, folder, message, **when):
    with flag_raised(folder, **when) as asked, pytest.raises(PausedError, match=message):
        train(config, folder)
    folder.stop_flag.unlink()
    return asked


def assert_as_if_unbroken(config, folder, root, last):
    train(config, folder)
    train(config, unbroken := make_run(root / "unbroken"))
    assert results(folder) == results(unbroken)
    torch.testing.assert_close(
        saved_tensors(folder, last), saved_tensors(unbroken, last), atol=0, rtol=0
    )


def test_the_step_is_saved_and_the_restart_asks_only_what_is_left(model, tmp_path):
    config, folder = make_config(model, evaluation=EVALUATION, max_steps=5), make_run(tmp_path)
    assert pause(config, folder, "Paused at step 0", call=0, after_passes=9) == [14]
    assert not list_checkpoints(folder)

    rest, whole = pause(config, folder, "Saved step 2 and paused", call=1, after_passes=9)
    assert 0 < rest < whole == 14
    assert (list(list_checkpoints(folder)), evaluated_steps(folder)) == ([2], {0})

    rest, *others = pause(config, folder, "Saved step 5 and paused", call=2)  # The last step.
    assert 0 < rest < 14
    assert (others, evaluated_steps(folder)) == ([14, 14], {0, 2, 4})
    assert_as_if_unbroken(config, folder, tmp_path, last=5)


def test_a_stop_is_heard_while_the_answers_are_judged(model, tmp_path, monkeypatch):
    config, folder = make_config(model, evaluation=EVALUATION), make_run(tmp_path)
    score = Evaluation.score
    monkeypatch.setattr(Evaluation, "score", lambda *a: folder.stop_flag.touch() or score(*a))
    with pytest.raises(PausedError):
        train(config, folder)
    assert len(list(folder.eval.glob("*/*/scored.json"))) == 1


def test_an_evaluation_that_ends_the_run_early_still_does_after_a_restart(model, tmp_path):
    config = make_config(model, evaluation=EVALUATION | {"patience": 1})
    pause(config, folder := make_run(tmp_path), "Saved step 2 and paused", call=1)
    assert_as_if_unbroken(config, folder, tmp_path, last=2)
    assert max(list_checkpoints(folder)) == 2


def test_the_reward_finishes_the_evaluation_of_the_fine_tuned_model_and_its_own_last(
    model, tmp_path
):
    config = reward_config(model, evaluation=EVALUATION | {"every": 9}, reward={"steps": 1})
    pause(config, folder := make_run(tmp_path), "Saved step 2 and paused", call=1)
    pause(config, folder, "Saved step 3 and paused", call=2)
    assert_as_if_unbroken(config, folder, tmp_path, last=3)
    assert evaluated_steps(folder) == {0, 2, 3}
