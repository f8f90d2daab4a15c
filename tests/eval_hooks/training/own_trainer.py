"""A stock `transformers.Trainer`, as a user would set it up, that learns a few samples by heart."""

from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.evaluation import EvalConfig
from cruxtune.core.files import read_json
from cruxtune.core.types import Sample
from cruxtune.eval_hooks.training.callback import EvaluationCallback

LEARNT = (
    Sample("upper", "def f(word):\n    return word.upper()", "'ab'", "'AB'"),
    Sample("length", "def f(word):\n    return len(word) * 2", "'cde'", "6"),
    Sample("same", "def f(word):\n    return word.lower()", "'d'", "'d'"),
)
UNSEEN = (Sample("unseen", "def f(n):\n    return n * 7919", "104729", "829348951"),)


def make_trainer(model_folder, out, *, adapt=lambda model: model, samples=LEARNT, **arguments):
    defaults = {
        "max_steps": 5,
        "learning_rate": 1e-2,
        "per_device_train_batch_size": 6,
        "logging_steps": 1,
        "save_strategy": "no",
        "use_cpu": True,
        "report_to": "none",
        "disable_tqdm": True,
    }
    arguments = TrainingArguments(str(out), **defaults | arguments)
    set_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(model_folder, pad_token="<end>")
    lines = [
        f"{s.code}\n\nassert {left} == {right}\n"
        for s in samples
        for left, right in ((s.call, s.output), (s.output, s.call))
    ]
    return Trainer(
        adapt(AutoModelForCausalLM.from_pretrained(model_folder)),
        arguments,
        train_dataset=[{"input_ids": ids, "labels": ids} for ids in tokenizer(lines).input_ids],
        data_collator=DataCollatorForSeq2Seq(tokenizer),
        processing_class=tokenizer,
    )


def make_callback(out, *, train=LEARNT, heldout=UNSEEN, test=UNSEEN, wandb=None, **settings):
    config = EvalConfig(**{"every": 2, "samples": 2, "max_new_tokens": 8} | settings)
    benchmark = Benchmark("made-up", test)
    return EvaluationCallback(
        out, benchmark, train=train, heldout=heldout, config=config, wandb=wandb
    )


def fit(trainer, *callbacks, resume=None):
    """Train, and return the losses."""
    for callback in callbacks:
        trainer.add_callback(callback)
    trainer.train(resume_from_checkpoint=resume)
    return [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]


def replies(out):
    """All that the model said, by step, split and task."""
    return {str(p.relative_to(out)): p.read_text() for p in out.glob("eval/*/*/replies.jsonl")}


def answers(out, step, part):
    return read_json(out / "eval" / f"step-{step}" / part / "generations.json")


class KilledError(Exception):
    pass


def die():
    raise KilledError


class AtStep(TrainerCallback):
    """Does something once `step` steps are over."""

    def __init__(self, step, action=die):
        self.step, self.action = step, action

    def on_step_begin(self, args, state, control, **_):
        if state.global_step == self.step:
            self.action()
