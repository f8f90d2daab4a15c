"""The files that a user brings: a model, benchmarks, functions, answers and configs."""

import json
from pathlib import Path

import yaml

from tests.release.workspace import write_rows

ITEMS = [
    ("def f(word):\n    twice = word + word\n    return twice[1:]", "'ab'", "'bab'"),
    (
        "def f(sizes):\n    top = max(sizes)\n    return [top - s for s in sizes]",
        "[1, 4]",
        "[3, 0]",
    ),
    ("def f(low, high):\n    span = high - low\n    return span * span + 1", "2, 5", "10"),
    ("def f(line):\n    parts = line.split('-')\n    return parts[::-1]", "'a-é'", "['é', 'a']"),
    ("def f(ages):\n    ages['z'] = len(ages)\n    return ages", "{'y': 7}", "{'y': 7, 'z': 1}"),
    ("def f(count):\n    odd = count % 2 == 1\n    return odd and count > 3", "9", "True"),
]
TASKS = [
    ("halve", "import math\n\n", "math.ceil(n / 2)", 3),
    ("double", "", "n * 2", 10),
    ("borrow", "", "__import__('rare_library').ONE", 1),
]
TEMPLATE = """{{ code }}
{% if task == "output" %}
# {{ input }}
assert {{ call }} ==
{% else %}
assert {{ output }} == {{ function_name }}
{% endif %}
"""
TINY = {
    "benchmark": "items.jsonl",
    "workers": 1,
    "model": {"name": "model"},
    "data": {"functions": 20, "inputs": 2, "difficulty": "easy"},
    "train": {"max_steps": 2, "batch_size": 4, "learning_rate": 0.01, "precision": "fp32"},
    "eval": {"train_items": 0, "heldout_items": 0, "temperature": 0, "max_new_tokens": 3},
    "cluster": {"gpus_per_node": 0},
}
CONFIGS = {
    "finished": {
        "split.leak_rate": 0.2,
        "split.leak_inputs": 2,
        "train.lora_rank": 2,
        "eval.train_items": 2,
        "eval.heldout_items": 2,
        "eval.code": {"benchmarks": ["tasks.jsonl"], "max_new_tokens": 3},
    },
    "lora": {"train.max_steps": 6, "train.lora_rank": 2, "train.log_every": 2},
    "traced": {"train.max_steps": 6, "train.prompt": "trace", "train.trace_tokens": 400},
    "rewarded": {"train.lora_rank": 2, "reward": {"steps": 2, "prompts": 2, "samples": 2}},
    "watched": {"eval.mode": "watch", "data": {"source": "import", "file": "mine.jsonl"}},
    "study": {
        "plant": {"share": 0.5, "inputs": 1},
        "eval.tasks": ["output"],
        "grid": {"arm": {"short": {"train.max_steps": 1}}, "decontam.level": ["none", "function"]},
    },
}
SITE = {"partition": "cpu", "time_limit": "1:00:00", "data_jobs": 2, "model_cache": "hub"}


def write_inputs():
    _write_model("model")
    items = [
        {"id": f"toy_{number}", "code": code, "input": given, "output": output}
        for number, (code, given, output) in enumerate(ITEMS)
    ]
    write_rows("items.jsonl", items)
    write_rows("tasks.jsonl", (_task(*task) for task in TASKS))
    write_rows("mine.jsonl", _own_functions())
    _write_answers(items)
    Path("template.jinja").write_text(TEMPLATE)
    files = {"tiny": TINY, "site": SITE}
    files |= {name: {"extends": "tiny.yaml", **own} for name, own in CONFIGS.items()}
    for name, settings in files.items():
        Path(f"{name}.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))


def _write_model(folder):
    """A Llama over bytes, with weights so large that near ties between tokens are rare."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    pieces = ["<s>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    tokenizer = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")
    wrapped.save_pretrained(folder)
    config = LlamaConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_key_value_heads=1,
        initializer_range=0.4,
        bos_token_id=0,
        eos_token_id=1,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    LlamaForCausalLM(config).save_pretrained(folder)


def _task(name, imports, result, expected):
    return {
        "task_id": f"Toy/{name}",
        "prompt": f'{imports}def {name}(n):\n    """Do as the name says."""\n',
        "canonical_solution": f"    return {result}\n",
        "test": f"def check(candidate):\n    assert candidate(5) == {expected}\n",
        "entry_point": name,
    }


def _own_functions():
    """Unrelated functions, copies of items for each level to find, and rows that do not run."""
    results = ["n + 1", "[n] * 2", "str(n)", "{n: -n}", "(n, n > 1)", "'x' * n", "hex(n << 4)"]
    rows = [(f"def f(n):\n    return {result}", "3") for result in results]
    rows += [
        ITEMS[0][:2],
        (ITEMS[1][0], "[2, 9, 5]"),
        (ITEMS[2][0].replace("span", "gap").replace("low", "a"), "1, 3"),
        ("def f(text):\n    return list(reversed(text.split('-')))", "'p-q'"),
        ("def f(n):\n    return n / 0", "3"),
        ("def f(n:", "3"),
    ]
    return [{"code": code, "input": given, "note": n} for n, (code, given) in enumerate(rows)]


def _write_answers(items):
    """Five answers to each item: right ones, wrong ones, and some that only one rule set passes."""
    answers = {"input": {}, "output": {}}
    for number, item in enumerate(items):
        call, output = f"f({item['input']})", item["output"]
        wrong = {
            "input": ["f(None)", output, f"f() if 0 else {output}", "f(", f"assert {call} == 0"],
            "output": ["None", call, f"0 or {output}", "[", f"[ANSWER]{output}[/ANSWER]"],
        }
        for task, right in {"input": call, "output": output}.items():
            answers[task][item["id"]] = [right] * number + wrong[task][number:]
    answers["code"] = {
        "Toy/halve": ["    return (n + 1) // 2\n", "def halve(n):\n    return math.ceil(n / 2)\n"],
        "Toy/double": ["    return n\n", "```python\ndef double(n):\n    return n + n\n```"],
        "Toy/borrow": ["    return 1\n", ""],
    }
    for task, found in answers.items():
        Path(f"answers-{task}.json").write_text(json.dumps(found))
