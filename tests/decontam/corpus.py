"""A small benchmark of our own, and one training row for each level."""

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.files import read_jsonl, write_jsonl
from cruxtune.core.types import Sample

WEAVE = """def f(text, gap):
    out = []
    for index, char in enumerate(text):
        if char in 'kq':
            out.insert(0, char.upper() * 2)
        elif index % 3 == 1:
            out.append(gap)
        else:
            out.append(char)
    return '~'.join(out).strip(gap)"""
STAIRS = "def f(nums):\n    return [n * 3 - i for i, n in enumerate(nums) if n != 4]"
ECHO = "def f(text):\n    return text[:2] + text[2:]"

BENCHMARK = Benchmark(
    "toy",
    (
        Sample("weave", WEAVE, "'akbc', '-'", "'KK~a~b~c'"),
        Sample("stairs", STAIRS, "[1, 4, 2]", "[3, 4]"),
        Sample("echo", ECHO, "'a long road'", "'a long road'"),
    ),
)

ROWS = {
    "pair": {"code": WEAVE, "input": '"akbc","-"', "output": "'KK~a~b~c'"},
    "function": {"code": WEAVE, "input": "'a', '-'", "output": "'a'"},
    "ngram": {"code": "def g(nums):\n    return [n * 3 - i for i, n in enumerate(nums)][::2] * 9"},
    "canonical": {
        "code": "def climb(xs):\n    ys = []\n    for j in range(len(xs)):\n"
        "        if not xs[j] == 2 + 2:\n            ys.append(3 * xs[j] - j)\n    return ys"
    },
    "minhash": {"code": WEAVE.replace("char", "c").replace("out", "o").replace("'~'", "'+'")},
    "behaviour": {
        "code": "def f(v):\n    kept = filter(lambda p: p[1] - 4, zip(range(99), v))\n"
        "    return [sum([x, x, x, -k]) for k, x in kept]"
    },
    "unrelated": {"code": "def f(d):\n    return sorted(d, key=d.get)[:2]"},
}


def write_rows(path, rows=ROWS):
    write_jsonl(path, ({"id": name, **row} for name, row in rows.items()))
    return path


def removals(out):
    return {row["id"]: row for row in read_jsonl(out / "removed.jsonl")}


def write_benchmark(path):
    write_jsonl(path, (sample.to_row() for sample in BENCHMARK.samples))
    return path
