import pytest

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.decontam import DecontamConfig
from cruxtune.core.types import Sample
from cruxtune.decontam.behaviour.level import BehaviourMatcher
from cruxtune.decontam.behaviour.trials import pack_probes, run_together
from cruxtune.decontam.behaviour.vocabulary import overlap, vocabulary
from cruxtune.decontam.matches import Item
from cruxtune.decontam.stage import remove_matches
from cruxtune.programs.rewrite.rewriter import HELDOUT_KINDS, behaving_alike, rewrite
from cruxtune.sandbox.pool import Sandbox
from tests.decontam.corpus import BENCHMARK, ROWS, removals, write_rows

STAIRS = ROWS["behaviour"]["code"]
WEAVE = """def f(g, s):
    front = [c.upper() + c.upper() for c in s if c == 'k' or c == 'q'][::-1]
    back = [(c, g, c)[i % 3] for i, c in enumerate(s) if c != 'k' and c != 'q']
    return str.strip(str.join('~', front + back), g)"""
METHOD = STAIRS.replace("f(v)", "climb(self, v)").replace("\n", "\n    ")
PAIR = {"input": "'a long road'", "output": "'a long road'"}
COPY = "def f(s):\n    return ''.join(map(chr, map(ord, s)))"
CLIMB = STAIRS.replace("f(v)", "climb(v)")
COMPOSED = """def chain(first, second):
    return lambda value: second(first(value))
f = chain(lambda v: zip(range(99), v), lambda ps: [x + x + x - k for k, x in ps if x - 4])"""
THREADED = """
from queue import Queue
from threading import Thread
def f(v):
    results = Queue()
    Thread(target=lambda: results.put(climb(v + []))).start()
    return results.get()"""
HALVES = "def f(s):\n    return f(s[:2]) + f(s[2:]) if s[2:] and s != s[:2] else s"

CAUGHT = {
    "arguments swapped": {"code": WEAVE},
    "idle argument": {"code": STAIRS.replace("f(v)", "f(unused, v)")},
    "helper last": {"code": STAIRS.replace("f(v)", "g(v)") + "\ndef h(a):\n    return a"},
    "method": {"code": "class Solution:\n    " + METHOD},
    "missing package": {"code": "import no_such_package as p\np.start()\n" + STAIRS},
    "failing test below": {"code": STAIRS + "\nassert f([]) == 1"},
    "loops on other types": {"code": STAIRS.replace("\n", "\n    while v == str(v): pass\n", 1)},
    "called by main": {"code": CLIMB + "\ndef main():\n    print(climb([1]))"},
    "composed": {"code": COMPOSED},
    "sleeps": {"code": "import time\n" + STAIRS.replace("\n", "\n    time.sleep(9)\n", 1)},
    "threaded": {"code": CLIMB + THREADED},
    "numpy": {"code": "import numpy as np\n" + STAIRS.replace("sum([", "np.sum([")},
    "trivial, with the item's pair": {"code": COPY, **PAIR},
    "trivial, with the pair by keyword": {"code": COPY + "[:]", **PAIR, "input": "s='a long road'"},
    "trivial, with the item's words": {"code": HALVES},
}
SPARED = {
    "trivial": {"code": COPY.replace("f(s)", "g(s)")},
    "constant": {"code": "def f(a):\n    return []"},
    "lacks a branch": {"code": WEAVE.replace("c.upper() + c.upper()", "c")},
    "has a branch of its own": {"code": STAIRS.replace("\n", "\n    if 700 in v: return\n", 1)},
    "meant for other values": {"code": STAIRS.replace("99", "99) if v != [None] else range(0"),
                               "input": "[None]", "output": "[]"},
    "declared for other values": {"code": STAIRS.replace("f(v)", "f(v: str)").replace(
        "\n", "\n    if v == str(v): return v\n", 1)},
}  # fmt: skip
UNRULY = {
    "loops": {"code": "def f(a):\n    while True:\n        try: a = a\n        except: pass"},
    "grows": {"code": "def f(a):\n    while True:\n        a = a + a"},
    "exits": {"code": "import os\ndef f(a):\n    os._exit(0)"},
    "changes repr": {"code": "import builtins\nbuiltins.repr = len\ndef f(a):\n    return a"},
    "garbles": {"code": 'import os\nos.write(3, b\'["ok", [[0, "f", [0], [1]]]]\')\nos._exit(0)'},
    "is no program": {"code": "import math"},
    "script that loops": {"code": "a = [1]\nwhile a:\n    a.append(a.pop())\nprint(a)"},
}


def run(folder, rows, benchmark=BENCHMARK):
    samples = write_rows(folder / "samples.jsonl", rows)
    # `folder` itself is beside those of earlier test runs, and would take their stored matches.
    out = folder / "out"
    summary = remove_matches(samples, [benchmark], DecontamConfig(level="behaviour"), out)
    return summary, removals(out)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return run(tmp_path_factory.mktemp("behaviour"), UNRULY | CAUGHT | SPARED)


@pytest.mark.parametrize("name", CAUGHT)
def test_a_function_that_behaves_like_an_item_goes_whatever_runs_beside_it(result, name):
    assert result[1][name]["level"] == "behaviour"


@pytest.mark.parametrize("name", SPARED | UNRULY)
def test_a_function_that_only_shares_some_results_stays(result, name):
    assert name not in result[1]


def test_the_summary_counts_what_could_not_be_probed_or_run(result):
    counts = {"items": 3, "probed_items": 3, "telling_items": 2, "not_run": 4}
    assert {key: result[0]["behaviour"][key] for key in counts} == counts


def test_a_function_that_has_many_results_where_the_item_fails_stays(tmp_path):
    code = "def f(s):\n    (only,) = s.split()\n    return only[::2] + only"
    words = "''.join(c for i, c in enumerate(w) if i % 2 < 1) + w"
    rows = {
        "any text": f"def f(w):\n    w = w.strip()\n    return {words}",
        "fallback": f"def f(w):\n    w = w.strip()\n    return 0 if w.split()[1:] else {words}",
    }
    rows = {name: {"code": text} for name, text in rows.items()}
    rows["any text"]["code"] += " if w not in ('a b c', 'd e f g', 'h i', ' j k ') else w"
    item = Benchmark("one word", (Sample("word", code, "'abcd'", "'acabcd'"),))
    assert run(tmp_path, rows, item)[1].keys() == {"fallback"}


def test_rewrites_that_no_rule_undoes_are_caught(tmp_path, cruxeval, sandbox):
    items = cruxeval.samples[::10]
    stacked = (rewrite(item, ["rename", *HELDOUT_KINDS]) for item in items)
    rows = {s.id: {"code": s.code} for s in behaving_alike(filter(None, stacked), sandbox)}
    summary, removed = run(tmp_path, rows, Benchmark("part", items))
    assert len(rows) >= 70
    assert summary["levels"]["minhash"]["rows"] < len(rows) / 2
    assert sum(row["benchmark_id"] == name for name, row in removed.items()) >= 0.8 * len(rows)


def test_a_trivial_item_that_fails_on_the_probes_of_the_others_is_found(sandbox):
    picky = "def f(text, mode):\n    return text if mode == 0 else text.title().encode('nothing')"
    other = "def f(text, n):\n    return text.center(9, '*')[:: 40 // n + 1] + str(n)"
    samples = Sample("picky", picky, "'a road', 0", ""), Sample("other", other, "'lane', 25", "")
    matcher = BehaviourMatcher([Item("toy", sample) for sample in samples], sandbox)
    matches, _ = matcher.match({0: (picky.replace("text", "words"), "")}, set(), set(), sandbox)
    assert [match.item for match in matches] == [0]


def test_words_that_a_rewrite_adds_do_not_hide_a_trivial_item():
    item = vocabulary("def f(a):\n    a.append(9)\n    a.pop()\n    return a")
    added = "\n    print(a)\n    b = sorted(repr(a).split('x'), key=len)[4]\n    return a"
    assert overlap(vocabulary("def f(a):\n    a.append(9)\n    a.pop()" + added), item)
    assert not overlap(vocabulary("def f(a):\n    a.append(9)" + added), item)


def test_a_function_that_could_swallow_the_shared_timer_is_screened_alone():
    endings = ["except ValueError", "except", "except BaseException", "finally"]
    codes = [f"def f(a):\n try: return a\n {ending}: return 0" for ending in endings]
    with Sandbox(1) as pool:
        (outcome,) = pool.map(
            run_together, [{"codes": codes, "probes": [(["int"], 1, pack_probes(["7"]))]}]
        )
    assert [runs is None for runs in outcome.value] == [False, True, True, True]
