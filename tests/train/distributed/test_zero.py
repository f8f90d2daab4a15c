"""Real DeepSpeed on two CPU ranks under torchrun, against one plain process."""

import pytest
import torch

from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.train.distributed.launch import train
from tests.torchrun import on_two_ranks
from tests.train.runs import (
    NO_EVALUATION,
    SOME_EVALUATION,
    copy_at_step,
    curve,
    easy_samples,
    make_config,
    make_run,
    reward_config,
    save_guesser,
    save_model,
    saved_tensors,
    spoil_weights,
)
from tests.train.stop_requests import results

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("zero")]

KINDS = {"full": {}, "lora": {"lora_rank": 3}}
ACCUMULATE = {"micro_batch_tokens": 100}
RECOMPUTE = {"gradient_checkpointing": True}
SET_UPS = {
    "full-ddp": {**ACCUMULATE},
    "full-zero1": {"zero_stage": 1, **ACCUMULATE},
    "full-zero2": {"zero_stage": 2, **ACCUMULATE, **RECOMPUTE},
    "full-zero3": {"zero_stage": 3, **ACCUMULATE, **RECOMPUTE},
    "lora-zero1": {"zero_stage": 1},
    "lora-zero2": {"zero_stage": 2},
    "lora-zero3": {"zero_stage": 3, **RECOMPUTE},
    "full-zero2-offload": {"zero_stage": 2, "offload": "optimizer", **ACCUMULATE},
    "full-zero3-offload": {"zero_stage": 3, "offload": "all", **ACCUMULATE},
}
RESUMED = ["full-zero1", "full-zero3", "lora-zero3", "full-zero2-offload", "full-zero3-offload"]
ONE_EXAMPLE = {"batch_size": 1}
SHARDED, SPLIT = {"gather": False}, {"tensor_parallel": 2}
REWARDED = {"full-ddp": {}, "lora-zero2": {}, "full-zero3": SHARDED, "lora-zero3": SPLIT}
"""Set-ups, each with the layout of its weights while it generates."""
STOPPED = {"full-zero3": SPLIT, "lora-zero3": SHARDED}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("model"))


def reward_jobs(root):
    """Also trains `reward-full` and `reward-lora`, in this process."""
    guesser = save_guesser(root / "guesser")
    for kind, settings in KINDS.items():
        train(reward_config(guesser, **settings), make_run(root / f"reward-{kind}", easy_samples()))

    def job(name, layout, **more):
        evaluation = NO_EVALUATION | layout
        config = reward_config(
            guesser, evaluation=evaluation, **KINDS[name[:4]] | SET_UPS[name] | more
        )
        return {"config": config.model_dump(mode="json"), "easy": True}

    jobs = {f"reward-{name}": job(name, layout) for name, layout in REWARDED.items()}
    jobs["reward-stopped"] = job("full-zero3", SPLIT) | {"stopped_in": 2}
    jobs["reward-resumed"] = {**jobs["reward-full-zero3"], "resumes": "reward-full-zero3"}
    # One rank has no question, and the other's answers are all alike.
    idle = {"prompts": 1, "temperature": 0.01, "steps": 2}
    jobs["reward-idle"] = job("full-zero3", SHARDED, reward=idle, precision="bf16")
    return jobs


@pytest.fixture(scope="module")
def runs(model, tmp_path_factory):
    """Gives the folder of a run by its name: `full`, `lora` and `single` are of one process."""
    root = tmp_path_factory.mktemp("runs")
    for name, settings in KINDS.items():
        train(make_config(model, evaluation=SOME_EVALUATION, **settings), make_run(root / name))
    train(make_config(model, **ONE_EXAMPLE), make_run(root / "single"))

    def job(name, *, of=model, **settings):
        settings = KINDS[name[:4]] | SET_UPS[name] | settings
        return {"config": make_config(of, **settings).model_dump(mode="json")}

    jobs = {name: job(name, evaluation=SOME_EVALUATION) for name in SET_UPS}
    jobs |= {f"{name}-resumed": {**job(name), "resumes": name} for name in RESUMED}
    for name, layout in STOPPED.items():
        stopped = job(name, evaluation=SOME_EVALUATION | layout)
        jobs[f"{name}-stopped"] = stopped | {"stopped_in": 1}
    jobs["one-to-two"] = {**job("full-zero3"), "resumes": "full"}
    jobs["zero3-to-zero2"] = {**job("lora-zero2"), "resumes": "lora-zero3"}
    jobs["idle-rank"] = job("full-zero3", **ONE_EXAMPLE)
    jobs["bf16"] = job("full-zero3", precision="bf16")
    jobs["bf16-resumed"] = {**jobs["bf16"], "resumes": "bf16"}
    jobs["not-finite"] = job("full-zero3", of=spoil_weights(save_model(root / "spoilt")))
    wide = save_model(root / "wide", intermediate_size=64)
    qlora = make_config(wide, quantization="nf4", **KINDS["lora"], **RECOMPUTE)
    train(qlora, make_run(root / "qlora"))
    jobs["qlora-ddp"] = {"config": qlora.model_dump(mode="json")}
    jobs["full-disk"] = {**job("full-zero3"), "full_disk": True}
    jobs["weights-alone"] = job(
        "full-zero3",
        precision="bf16",
        evaluation=SOME_EVALUATION | {"mode": "watch"},
        checkpoint_every=6,
        weights_only_checkpoints=True,
    )
    for stage in (2, 3):
        unclipped = job(f"full-zero{stage}", max_grad_norm=0, precision="bf16", max_steps=1)
        jobs[f"unclipped-{stage}"] = unclipped
        jobs[f"bad-gradient-{stage}"] = {**unclipped, "spoil_gradient": True}
    jobs |= reward_jobs(root)
    write_json(root / "jobs.json", jobs)
    on_two_ranks("tests.train.distributed.many_runs", root)
    return lambda name: RunFolder(root / name)


def assert_close(run, reference, first_step=1):
    for metric in ("loss", "grad_norm", "learning_rate"):
        expected = curve(reference, metric)[first_step - 1 :]
        assert len(expected) == 7 - first_step
        assert curve(run, metric) == pytest.approx(expected, abs=1e-4)
    torch.testing.assert_close(saved_tensors(run), saved_tensors(reference), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", SET_UPS)
def test_two_ranks_train_as_one_process_does(runs, name):
    assert_close(runs(name), runs(name[:4]))
    assert len(curve(runs(name), "pass@1")) == 3 * 3 * 2  # Steps, splits and tasks.
    heldout = curve(runs(name[:4]), split="heldout")
    assert len(heldout) == 3
    assert curve(runs(name), split="heldout") == pytest.approx(heldout, abs=1e-4)


@pytest.mark.parametrize("name", [*RESUMED, "bf16"])
def test_a_resumed_run_is_identical_to_the_bit(runs, name):
    resumed = runs(f"{name}-resumed")
    assert curve(resumed) == curve(runs(name))[3:]
    torch.testing.assert_close(saved_tensors(resumed), saved_tensors(runs(name)), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("name", "unbroken", "step"),
    [
        ("full-zero3-stopped", "full-zero3", 3),
        ("lora-zero3-stopped", "lora-zero3", 3),
        ("reward-stopped", "reward-full-zero3", 4),
    ],
)
def test_a_stop_while_generating_pauses_both_ranks_and_loses_nothing(runs, name, unbroken, step):
    for rank in (0, 1):
        assert f"Saved step {step} and" in read_json(runs(name).root / f"rank-{rank}.json")["pause"]
    assert results(runs(name)) == results(runs(unbroken))
    torch.testing.assert_close(
        saved_tensors(runs(name)), saved_tensors(runs(unbroken)), atol=0, rtol=0
    )


@pytest.mark.parametrize("name", ["full-zero2", "full-zero3", "lora-zero3"])
def test_one_process_resumes_from_two_ranks(runs, model, tmp_path, name):
    folder = copy_at_step(runs(name), 3, tmp_path / "run")
    train(make_config(model, **KINDS[name[:4]]), folder)
    assert_close(folder, runs(name), first_step=4)


@pytest.mark.parametrize(("name", "kind"), [("one-to-two", "full"), ("zero3-to-zero2", "lora")])
def test_two_ranks_resume_from_another_set_up(runs, name, kind):
    assert_close(runs(name), runs(kind), first_step=4)


def test_two_ranks_train_an_adapter_on_a_4_bit_base_as_one_process_does(runs):
    assert_close(runs("qlora-ddp"), runs("qlora"))


def test_a_rank_with_no_examples_changes_nothing(runs):
    assert_close(runs("idle-rank"), runs("single"))


def test_bf16_follows_fp32_and_keeps_fp32_weights(runs):
    assert curve(runs("bf16")) != curve(runs("full"))
    assert curve(runs("bf16")) == pytest.approx(curve(runs("full")), rel=0.02)
    weights = saved_tensors(runs("bf16"))["model", "model.embed_tokens.weight"]
    assert not torch.equal(weights, weights.bfloat16().float())


def test_sharded_weights_alone_are_those_of_a_full_checkpoint_in_bf16(runs):
    full = saved_tensors(runs("bf16"), 3)
    rounded = {key: tensor.bfloat16() for key, tensor in full.items() if key[0] == "model"}
    torch.testing.assert_close(saved_tensors(runs("weights-alone"), 3), rounded, atol=0, rtol=0)


def test_one_ranks_failed_write_stops_every_rank_and_leaves_no_checkpoint(runs):
    for rank in (0, 1):
        error = read_json(runs("full-disk").root / f"rank-{rank}.json")["error"]
        assert error.startswith("Saving step 3 failed.")
        assert "No space left on device" in error
    assert not list(runs("full-disk").checkpoints.iterdir())


def test_under_zero3_a_rank_loads_only_its_share(runs):
    def held(name):
        return read_json(runs(name).root / "rank-0.json")["held_after_loading"]

    assert held("full-zero3") == pytest.approx(held("full-zero2") / 2, rel=0.01)


def test_a_loss_that_is_not_finite_stops_every_rank_with_the_same_cause(runs):
    first, second = (read_json(runs("not-finite").root / f"rank-{n}.json")["error"] for n in (0, 1))
    assert first == second
    assert "not finite at step 1" in first


@pytest.mark.parametrize("stage", [2, 3])
def test_one_ranks_bad_gradient_stops_the_run_even_without_clipping(runs, stage):
    assert curve(runs(f"unclipped-{stage}"), "grad_norm") == pytest.approx(
        curve(runs("full"), "grad_norm")[:1], rel=0.02
    )
    for rank in (0, 1):
        error = read_json(runs(f"bad-gradient-{stage}").root / f"rank-{rank}.json")["error"]
        assert "gradient is not finite at step 1" in error


@pytest.mark.parametrize("name", REWARDED)
def test_two_ranks_are_rewarded_as_one_process_is(runs, name):
    run, alone = runs(f"reward-{name}"), runs(f"reward-{name[:4]}")
    assert min(curve(alone, "grad_norm")) > 0
    for metric in ("reward", "tokens_generated", "grad_norm"):
        assert curve(run, metric) == pytest.approx(curve(alone, metric), rel=1e-3)
    torch.testing.assert_close(saved_tensors(run), saved_tensors(alone), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", REWARDED)
def test_the_fine_tuned_model_is_freed_before_the_reward_loads_its_own(runs, name):
    assert read_json(runs(f"reward-{name}").root / "rank-0.json")["weights_left_over"] == 0


def test_a_sharded_reward_resumes_to_the_bit(runs):
    resumed, whole = runs("reward-resumed"), runs("reward-full-zero3")
    assert curve(resumed, "reward") == curve(whole, "reward")[1:]
    torch.testing.assert_close(saved_tensors(resumed), saved_tensors(whole), atol=0, rtol=0)


def test_sharded_ranks_get_through_steps_with_nothing_to_learn(runs):
    assert curve(runs("reward-idle"), "grad_norm")[2:] == [0, 0]
