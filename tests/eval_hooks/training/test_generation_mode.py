"""The callback under real ZeRO-3, on two CPU ranks."""

import pytest

from cruxtune.core.files import read_json
from tests.eval_hooks.training.own_trainer import fit, make_callback, make_trainer, replies
from tests.torchrun import on_two_ranks
from tests.train.runs import save_model

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("generation_mode")]

each_kind = pytest.mark.parametrize("kind", ["full", "lora"])
each_room = pytest.mark.parametrize("room", ["roomy", "cramped"])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Runs named `<kind>-<room>`. In a cramped one, only rank 1 lacks room for the whole model."""
    root = tmp_path_factory.mktemp("zero3")
    model = save_model(root / "model", attention_dropout=0.3)
    on_two_ranks("tests.eval_hooks.training.two_ranks", model, root)
    return root


def notes(root, run, rank=0):
    return read_json(root / run / f"rank-{rank}.json")


@each_kind
@each_room
def test_losses_are_identical_with_and_without_the_callback(root, kind, room):
    losses = notes(root, f"{kind}-unhooked")["losses"]
    assert len(losses) == 7
    assert notes(root, f"{kind}-{room}")["losses"] == losses


@each_kind
def test_the_model_is_gathered_only_if_it_fits_on_every_rank(root, kind):
    for rank in (0, 1):
        assert min(notes(root, f"{kind}-roomy", rank)["whole_while_generating"]) == 1
        assert max(notes(root, f"{kind}-cramped", rank)["whole_while_generating"]) < 0.5


@each_kind
@each_room
def test_no_weight_stays_gathered_after_an_evaluation(root, kind, room):
    assert notes(root, f"{kind}-{room}")["whole_afterwards"][3] == 0


@each_kind
def test_the_prefetch_trace_survives_or_is_recorded_anew(root, kind):
    usual = notes(root, f"{kind}-unhooked")["traced"]
    assert any(usual)
    assert notes(root, f"{kind}-roomy")["traced"] == usual
    after_step_0, after_step_4 = (notes(root, f"{kind}-cramped")["traced"][n:][:2] for n in (0, 4))
    assert after_step_0 == after_step_4 == usual[:2]


@each_kind
def test_sharded_and_gathered_weights_give_the_same_answers(root, kind):
    gathered = replies(root / f"{kind}-roomy")
    assert len(gathered) == 3 * 2 * 2  # Steps, splits and tasks.
    assert replies(root / f"{kind}-cramped") == gathered


def test_ranks_share_out_the_items_even_when_one_gets_none(root):
    first, second = (notes(root, "full-cramped", rank)["asked"] for rank in (0, 1))
    assert (first[0], second[0]) == (["upper", "same"], ["length"])
    assert (first[2], second[2]) == (["unseen"], [])


def test_two_ranks_give_the_answers_of_one_process(root, tmp_path):
    callback = make_callback(tmp_path, heldout=(), temperature=1)
    fit(make_trainer(root / "model", tmp_path, max_steps=1), callback)
    alone = {name: text for name, text in replies(tmp_path).items() if "step-0" in name}
    assert len(alone) == 4
    assert alone.items() <= replies(root / "full-cramped").items()
