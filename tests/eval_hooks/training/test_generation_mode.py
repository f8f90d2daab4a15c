"""The callback under real ZeRO-3, on two and on four CPU ranks."""

import subprocess
import sys
from pathlib import Path

import pytest

from cruxtune.core.files import read_json
from tests.eval_hooks.training.own_trainer import fit, make_callback, make_trainer, replies
from tests.eval_hooks.training.zero_ranks import ADAPTERS
from tests.train.runs import save_model

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("generation_mode")]

each_kind = pytest.mark.parametrize("kind", ["full", "lora"])
each_room = pytest.mark.parametrize("room", ["roomy", "snug", "cramped"])
ON_FOUR_RANKS = {"full": "full-snug-4", "lora": "lora-forced-4"}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Runs named `<kind>-<room>`, with `-4` after those on four ranks."""
    root = tmp_path_factory.mktemp("zero3")
    model = save_model(
        root / "model", attention_dropout=0.3, num_attention_heads=8, num_key_value_heads=4
    )
    command = [sys.executable, "-m", "tests.eval_hooks.training.zero_ranks", model, root]
    subprocess.run(command, cwd=Path(__file__).parents[3], check=True)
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
def test_losses_on_four_ranks_are_identical_too(root, kind):
    losses = notes(root, f"{kind}-unhooked-4")["losses"]
    assert len(losses) == 2
    assert notes(root, ON_FOUR_RANKS[kind])["losses"] == losses


@each_kind
def test_each_rank_holds_what_the_most_cramped_one_has_room_for(root, kind):
    for rank in (0, 1):
        assert set(notes(root, f"{kind}-roomy", rank)["held"]) == {1}
        assert 0.5 < min(held := notes(root, f"{kind}-snug", rank)["held"]) <= max(held) < 0.8
        assert max(notes(root, f"{kind}-cramped", rank)["held"]) < 0.1


def test_a_copy_is_split_within_a_node_unless_more_ranks_are_asked_for(root):
    def held(run, ranks):
        return [notes(root, run, rank)["held"][0] for rank in range(ranks)]

    larger, smaller = held("full-snug", 2)  # The MLP has an odd width.
    assert larger > smaller
    assert held("full-snug-4", 4) == [larger, larger, smaller, smaller]
    assert max(held("lora-forced-4", 4)) < min(held("lora-snug", 2)) - 0.1


@each_kind
@each_room
def test_no_weight_stays_gathered_after_an_evaluation(root, kind, room):
    assert notes(root, f"{kind}-{room}")["whole_afterwards"][3] == 0


@each_kind
def test_the_prefetch_trace_survives_or_is_recorded_anew(root, kind):
    usual = notes(root, f"{kind}-unhooked")["traced"]
    assert any(usual)
    assert notes(root, f"{kind}-roomy")["traced"] == notes(root, f"{kind}-snug")["traced"] == usual
    after_step_0, after_step_4 = (notes(root, f"{kind}-cramped")["traced"][n:][:2] for n in (0, 4))
    assert after_step_0 == after_step_4 == usual[:2]


@each_kind
def test_sharded_generation_prefetches_its_weights(root, kind):
    assert notes(root, f"{kind}-cramped")["prefetched"] == [True] * 3


@each_kind
def test_every_layout_gives_the_same_answers(root, kind):
    gathered = replies(root / f"{kind}-roomy")
    assert len(gathered) == 3 * 2 * 2  # Steps, splits and tasks.
    assert replies(root / f"{kind}-snug") == replies(root / f"{kind}-cramped") == gathered


def test_ranks_share_out_all_splits_and_tasks_in_one_call(root):
    first, second = (notes(root, "full-cramped", rank)["asked"] for rank in (0, 1))
    assert len(first) == 3
    assert sorted(first[0]) == [
        f"{task}/{item}" for task in ("input", "output") for item in ("same", "unseen", "upper")
    ]
    assert second[0] == ["input/length", "output/length"]
    assert notes(root, "full-snug-4", 3)["asked"][0] == []


@each_kind
def test_two_and_four_ranks_give_the_answers_and_scores_of_one_process(root, tmp_path, kind):
    def at_step_0(out):
        return {
            str(path.relative_to(out)): path.read_text() for path in out.glob("eval/step-0/*/*")
        }

    callback = make_callback(tmp_path, heldout=(), temperature=1)
    fit(make_trainer(root / "model", tmp_path, adapt=ADAPTERS[kind], max_steps=1), callback)
    assert len(at_step_0(tmp_path)) == 2 * 2 * 3  # Splits, tasks and files.
    for run in (f"{kind}-snug", ON_FOUR_RANKS[kind]):
        assert at_step_0(root / run) == at_step_0(tmp_path)


def test_rank_0_logs_the_warnings_of_every_rank_that_scores(root):
    assert notes(root, "warnings") == ["From rank 0.", "From rank 1."]
    assert notes(root, "warnings", 1) == []


def test_split_weights_move_once_however_long_the_answers(root):
    counted = {name: row["counted"] for name, row in notes(root, "bytes").items()}
    once = counted["split-short"]["weight_bytes"]
    assert counted["split"]["weight_bytes"] == pytest.approx(once, rel=0.01)
    assert counted["sharded-short"]["weight_bytes"] > 30 * once


@pytest.mark.parametrize("case", ["split-short", "split", "sharded-short"])
def test_the_plans_formulas_match_the_counts(root, case):
    counted, planned = notes(root, "bytes")[case].values()
    assert counted["weight_bytes"] == pytest.approx(planned["weight_bytes"], rel=0.05)
    if case.startswith("split"):
        assert counted["other_bytes"] == pytest.approx(planned["other_bytes"], rel=0.2)
        # Of these 7 MB, two or three come and go with the state of the heap.
        assert 0.4 < counted["peak_bytes"] / planned["peak_bytes"] < 1.6
