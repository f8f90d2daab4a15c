"""A very small model and run folders for it, shared by the tests of training."""

import random
import shutil
from pathlib import Path

from cruxtune.core.config.tree import Config
from cruxtune.core.files import write_json, write_jsonl
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import read_metrics
from cruxtune.core.types import Sample
from cruxtune.formats.assertion import assertion_example
from cruxtune.train.checkpoint.checkpoints import list_checkpoints

NO_EVALUATION = {"train_items": 0, "heldout_items": 0, "test_items": 0}
SOME_EVALUATION = {
    "every": 3,
    "train_items": 3,
    "heldout_items": 3,
    "test_items": 1,
    "samples": 2,
    "max_new_tokens": 4,
}


def make_samples(functions, first=0):
    """Functions with 1 to 5 samples each, of uneven lengths."""
    samples = []
    for number in range(first, first + functions):
        draw = random.Random(number)
        body = "    word = word.lower()\n" * (number % 3)
        code = f"def f(word):\n{body}    return word + '{number}'"
        for index in range(1 + number % 5):
            word = "".join(draw.choices("abcde", k=draw.randrange(1, 9)))
            samples.append(Sample(f"s{number}-{index}", code, repr(word), repr(f"{word}{number}")))
    return samples


def easy_samples():
    """Both tasks can be guessed, and so a very small model is sometimes right."""
    code = "def f(n):\n    return n > 4"
    return [Sample(f"e{n}", code, str(n), str(n > 4)) for n in range(10)]


def save_model(folder, **architecture):
    """A Llama whose MLP biases have an odd size, which two ranks cannot split evenly."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    pieces = ByteLevelBPETokenizer()
    texts = [assertion_example(sample, "output").prompt for sample in make_samples(20)]
    pieces.train_from_iterator(texts, 301, special_tokens=["<end>"], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, eos_token="<end>")
    settings = {
        "vocab_size": len(tokenizer),
        "hidden_size": 32,
        "intermediate_size": 45,
        "mlp_bias": True,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "bos_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
        "tie_word_embeddings": True,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
        # Large enough for a wrong mask or position to show in the loss.
        "initializer_range": 0.2,
    }
    with torch.random.fork_rng():
        torch.manual_seed(0)
        LlamaForCausalLM(LlamaConfig(**settings | architecture)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def make_config(model, *, evaluation=NO_EVALUATION, ranks=1, gpus=0, reward=None, **train):
    defaults = {
        "max_steps": 6,
        "batch_size": 22,
        "learning_rate": 3e-3,
        "warmup_steps": 2,
        "weight_decay": 0.1,
        "checkpoint_every": 3,
    }
    return Config(
        model={"name": str(model)},
        train=defaults | train,
        reward=reward or {},
        eval=evaluation,
        cluster={"gpus_per_node": gpus, "cpu_ranks": ranks},
        workers=1,
    )


def reward_config(model, *, evaluation=NO_EVALUATION, reward=None, **train):
    """Two steps of fine-tuning and four of the reward, with checkpoints at 2, 3 and 6.

    Two ranks cannot share the questions evenly.
    """
    usual = {"steps": 4, "prompts": 5, "samples": 4, "temperature": 0.8, "learning_rate": 1e-3}
    return make_config(
        model,
        evaluation=evaluation | {"max_new_tokens": 8},
        reward=usual | (reward or {}),
        **{"max_steps": 2, "learning_rate": 1e-3} | train,
    )


def save_guesser(root, **train):
    """A model that knows the form of the answers to `easy_samples`, and little more."""
    from cruxtune.train.distributed.launch import train as fine_tune

    folder = make_run(root / "run", easy_samples())
    settings = {"max_steps": 25, "learning_rate": 1e-2, "checkpoint_every": 99} | train
    fine_tune(make_config(save_model(root / "untrained"), **settings), folder)
    return list_checkpoints(folder)[settings["max_steps"]]


def make_run(root, samples=None):
    """A run folder as the stages before training leave it. Six steps go past its first epoch."""
    folder = RunFolder(Path(root))
    samples = make_samples(15) if samples is None else samples
    write_jsonl(folder.train_samples, map(Sample.to_row, samples))
    write_jsonl(folder.heldout_samples, map(Sample.to_row, make_samples(3, first=100)))
    write_jsonl(folder.benchmark, map(Sample.to_row, make_samples(1, first=200)))
    write_json(folder.provenance, {"benchmark": {"name": "made-up"}})
    return folder


def curve(folder, metric="loss", split=None):
    """The loss is that of training unless `split` is given. Other metrics are of all splits."""
    split = split or ("train" if metric == "loss" else None)
    rows = read_metrics(folder.metrics)
    return [row.value for row in rows if row.metric == metric and split in (None, row.split)]


def copy_at_step(folder, step, root):
    """A copy of a run as if it had been killed before the checkpoint that follows `step`."""
    copy = RunFolder(shutil.copytree(folder.root, root))
    for saved, path in list_checkpoints(copy).items():
        if saved > step:
            shutil.rmtree(path)
    copy.metrics.unlink()
    return copy


def saved_tensors(folder, step=6):
    """The weights and the moments of a checkpoint, by file kind and name."""
    from safetensors.torch import load_file

    return {
        (file.name.split("-")[0], name): tensor
        for file in list_checkpoints(folder)[step].rglob("*.safetensors")
        for name, tensor in load_file(file).items()
    }


def spoil_weights(model):
    """Put one NaN among the weights of the model in the folder `model`."""
    from safetensors.torch import load_file, save_file

    weights = {name: w.clone() for name, w in load_file(model / "model.safetensors").items()}
    weights["model.norm.weight"][0] = float("nan")
    save_file(weights, model / "model.safetensors")
    return model
