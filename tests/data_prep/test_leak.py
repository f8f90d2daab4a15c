import ast

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.split import SplitConfig
from cruxtune.core.types import Sample
from cruxtune.data_prep.leaks.leak import leak_samples

DOUBLE = "def f(n):\n    return 2 * n"
REVERSE = "def f(text):\n    return text[::-1]"
BENCHMARK = Benchmark(
    "toy",
    (
        *(Sample(f"double_{n}", DOUBLE, f" {n},", str(2 * n)) for n in range(4)),
        Sample("reverse", REVERSE, '"abc"', "'cba'"),
        Sample("fixed", "def f():\n    return 1", "", "1"),
    ),
)


def test_nothing_leaks_unless_asked():
    assert leak_samples(BENCHMARK, 1000, SplitConfig()) == []


def test_leaked_samples_are_labelled_true_new_and_in_the_share_asked_for():
    config = SplitConfig(leak_rate=0.25, leak_inputs=4)
    leaked = leak_samples(BENCHMARK, 120, config, workers=1)
    assert len({sample.id for sample in leaked}) == len(leaked) == 40
    assert {s.extra["leak"] for s in leaked} == {item.id for item in BENCHMARK.samples[:5]}
    for sample in leaked:
        value = ast.literal_eval(sample.input)
        assert value not in (0, 1, 2, 3, "abc")
        assert sample.output == repr(2 * value if sample.code == DOUBLE else value[::-1])
    assert leak_samples(BENCHMARK, 120, config, workers=2) == leaked
