"""The wide grammar, drills and mixed difficulties, judged from the samples alone."""

import ast
import hashlib
import json
import re
from collections import Counter

import pytest

from cruxtune.core.config.data import DataConfig
from cruxtune.core.config.load import load_config
from cruxtune.core.errors import InputError
from cruxtune.data_prep.generate import generate
from cruxtune.data_prep.sources.importing import import_samples
from cruxtune.data_prep.sources.synthesis.vocabulary import WORDS
from tests.data_prep.test_synthesis import METHODS, evaluate, read_functions

FUNCTIONS = 3000
MIX = {"drill": 0.25, "easy": 0.5, "hard": 0.25}


def rows(folder):
    return [json.loads(line) for line in (folder / "samples.jsonl").read_text().splitlines()]


def node_types(codes):
    trees = map(ast.parse, codes)
    return Counter(kind for tree in trees for kind in {type(node) for node in ast.walk(tree)})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wide")
    summary = generate(FUNCTIONS, folder, grammar="wide", workers=1)
    assert "grammar_fault" not in summary["reasons"]
    assert summary["rejected"] < 0.1 * summary["samples"]
    return folder


@pytest.fixture(scope="module")
def functions(folder):
    return read_functions(folder)


@pytest.fixture(scope="module")
def values(functions):
    pairs = (pair for pairs in functions.values() for pair in pairs)
    return [ast.literal_eval(f"({arguments},), {output}") for arguments, output in pairs]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    generate(200, folder, grammar="wide", difficulty=MIX, workers=1)
    return folder


def test_the_basic_grammar_writes_what_the_first_release_wrote(tmp_path):
    generate(100, tmp_path, workers=1)
    digest = hashlib.sha256((tmp_path / "samples.jsonl").read_bytes()).hexdigest()
    assert digest == "f0c2d931516e47d32eea3b49c94623a1c625a6e9649b3214d3f2375aabbe7862"


def test_a_seed_keeps_its_wide_samples(folder):
    first = (folder / "samples.jsonl").read_bytes().splitlines(keepends=True)[:500]
    digest = hashlib.sha256(b"".join(first)).hexdigest()
    assert digest == "f300fea2f753bf83c664e2ea4f17e8aa01e146cdf95e06eec6e5713c3463a081"


def test_each_function_has_five_different_inputs_and_several_outputs(functions):
    assert len(functions) == FUNCTIONS
    assert {len(dict(pairs)) for pairs in functions.values()} == {5}
    assert all(len({output for _, output in pairs}) > 1 for pairs in functions.values())


def test_every_output_reproduces_in_a_fresh_namespace(functions):
    script = ["def run(code, call):", "    exec(code, ns := {})", "    return repr(eval(call, ns))"]
    calls = [(code, f"f({given})") for code, pairs in functions.items() for given, _ in pairs]
    script.append(f"outputs = [run(*each) for each in {calls!r}]")
    stated = [output for pairs in functions.values() for _, output in pairs]
    assert evaluate(script, "outputs") == stated


def test_no_output_shows_the_order_of_a_set_of_strings(values):
    def sets(value):
        if isinstance(value, set):
            yield value
        elif isinstance(value, (list, tuple, dict)):
            for item in value.values() if isinstance(value, dict) else value:
                yield from sets(item)

    assert {type(item) for _, output in values for each in sets(output) for item in each} == {int}


@pytest.mark.parametrize("source", ["llm-written", "code-generation/MBPP.jsonl.gz"])
def test_it_covers_most_functions_that_models_and_people_wrote(folder, public_data, source):
    summary = generate(FUNCTIONS, folder, grammar="wide", coverage=public_data / source)
    assert summary["card"]["coverage"]["percent"] >= 85


def test_it_has_the_constructs_that_the_basic_grammar_lacks(functions):
    used = node_types(functions)
    for kind in (
        *(ast.ClassDef, ast.Import, ast.ImportFrom, ast.Raise, ast.Try, ast.Nonlocal, ast.Yield),
        *(ast.Pow, ast.Div, ast.BitXor, ast.RShift, ast.IsNot, ast.Lambda, ast.keyword),
    ):
        assert used[kind] >= 3, kind
    for pattern in (
        r"\n +return .*\bf\(",  # recursion
        r"\n    def ",  # a closure
        r"\n    for .*(\n {8}.*)+\n    else:",
        r"for (\w+) in (\w+):\n +if .*\n +\2\.remove\(\1\)",  # mutation during a loop
        r"def f\((\w+).*\n    \w+ = \1\n",  # an alias
        r"isinstance\(",
        r"filter\(",
        r"\bset\(",
    ):
        assert sum(bool(re.search(pattern, code)) for code in functions) >= 3, pattern


def test_no_method_of_str_list_or_dict_is_rare(functions):
    used = Counter(name for code in functions for name in set(re.findall(r"\.(\w+)\(", code)))
    assert min(used[name.partition(".")[2]] for name in METHODS) >= 5


def test_echoes_empty_inputs_and_four_arguments_all_occur(values):
    assert 0.05 < sum(output in arguments for arguments, output in values) / len(values) < 0.25
    assert 0.02 < sum(arguments[0] in ("", [], {}) for arguments, _ in values) / len(values) < 0.1
    assert {len(arguments) for arguments, _ in values} >= {1, 2, 3, 4}


def test_many_names_and_words_are_unfamiliar(functions, values):
    names = Counter(re.search(r"def f\((\w+)", code)[1] for code in functions)
    assert sum(count == 1 for count in names.values()) > 0.1 * FUNCTIONS
    texts = (arguments[0] for arguments, _ in values if isinstance(arguments[0], str))
    words = [word for text in texts for word in re.findall("[a-z]{3,}", text.lower())]
    assert 0.3 < sum(word not in WORDS for word in words) / len(words) < 0.8


def test_under_the_papers_filters_it_writes_little_that_they_reject(tmp_path, cli):
    options = ["--grammar", "wide", "--filters", "paper", "--inputs", 1, "--workers", 1]
    assert cli("generate", "--functions", 150, *options, "--out", tmp_path / "made").returncode == 0
    summary = json.loads((tmp_path / "made/summary.json").read_text())
    assert {"import", "power", "true_division", "float"}.isdisjoint(summary["reasons"])
    assert summary["rejected"] < 0.3 * summary["samples"]
    again = import_samples(tmp_path / "made/samples.jsonl", tmp_path / "again", filters="paper")
    assert (again["samples"], again["corrected"]) == (150, 0)


def test_switching_one_filter_off_admits_only_what_it_rejected(tmp_path):
    options = {"grammar": "wide", "difficulty": "drill", "filters": "paper", "workers": 1}
    generate(600, tmp_path, skip_filters=["power", "length"], **options)
    used = node_types(read_functions(tmp_path))
    assert used[ast.Pow]
    assert not (used[ast.Div])
    assert not (used[ast.Import])
    assert not (used[ast.ImportFrom])


@pytest.mark.parametrize("grammar", ["basic", "wide"])
def test_drills_are_tiny_and_practise_nearly_every_method(tmp_path, grammar):
    generate(600, tmp_path, grammar=grammar, difficulty="drill", workers=1)
    codes = read_functions(tmp_path)
    assert {ast.If, ast.For, ast.While, ast.Try}.isdisjoint(node_types(codes))
    assert sum(code.count("\n") <= 2 for code in codes) > 0.95 * len(codes)
    assert len({name for code in codes for name in re.findall(r"\.(\w+)\(", code)}) >= 55


def test_a_mix_has_its_shares_and_says_which_sample_is_which(mixed, folder):
    lines = {name: [] for name in MIX}
    for row in rows(mixed)[::5]:
        lines[row["difficulty"]].append(row["code"].count("\n"))
    for name, share in MIX.items():
        assert len(lines[name]) == pytest.approx(200 * share, abs=3)
    drill, easy, hard = (sum(counts) / len(counts) for counts in lines.values())
    assert drill < easy < hard
    assert set(rows(folder)[0]) == {"id", "code", "input", "output"}


def test_a_mix_depends_on_neither_the_workers_nor_the_order_of_its_shares(mixed, tmp_path, cli):
    options = ["--grammar", "wide", "--difficulty", "hard=1,easy=2,drill=1", "--workers", 2]
    assert cli("generate", "--functions", 60, *options, "--out", tmp_path).returncode == 0
    assert rows(tmp_path) == rows(mixed)[:300]


def test_the_difficulty_of_a_sample_survives_decontamination(mixed, tmp_path, cli):
    benchmark = tmp_path / "benchmark.jsonl"
    benchmark.write_text(json.dumps(rows(mixed)[0]))
    options = ["--benchmark", benchmark, "--out", tmp_path / "clean"]
    assert cli("decontam", mixed / "samples.jsonl", *options).returncode == 0
    kept = (tmp_path / "clean/kept.jsonl").read_text().splitlines()
    assert {json.loads(line)["difficulty"] for line in kept} == set(MIX)


def test_a_config_takes_a_mix_and_hashes_it_in_one_order():
    config = load_config("quickstart", ["data.difficulty={easy: 0.7, drill: 0.3}"]).data
    assert list(config.essentials()["difficulty"].items()) == [("drill", 0.3), ("easy", 0.7)]
    assert DataConfig(grammar="basic", coverage="any.jsonl").essentials() == {}


@pytest.mark.parametrize("given", ["tough", {}, {"tough": 1}, {"easy": 0}, {"easy": float("nan")}])
def test_a_bad_difficulty_is_refused_with_the_choices(tmp_path, given):
    with pytest.raises(InputError, match="should be drill, easy, medium or hard"):
        generate(5, tmp_path / "out", difficulty=given)
