"""What the synthesiser's samples are like, judged from their text and a plain interpreter."""

import ast
import builtins
import json
import re
from collections import Counter, defaultdict

import pytest

from cruxtune.data_prep.generate import generate
from cruxtune.sandbox import guest
from cruxtune.sandbox.pool import Limits, Sandbox

FUNCTIONS = 2500
METHODS = {
    f"{kind.__name__}.{name}" for kind in (str, list, dict) for name in dir(kind) if name[0] != "_"
}


def read_functions(folder):
    """Each function's code, with its (input, output) pairs."""
    functions = defaultdict(list)
    with (folder / "samples.jsonl").open() as file:
        for row in map(json.loads, file):
            functions[row["code"]].append((row["input"], row["output"]))
    return dict(functions)


def evaluate(lines, expression):
    """Run a script with no instrumentation, under a hash seed that generation does not use."""
    payload = {"code": "\n".join(lines), "expression": expression}
    with Sandbox(1, hash_seed=12345) as box:
        (outcome,) = box.map(guest.evaluate, [payload], Limits(cpu_seconds=60))
    assert outcome.status == "ok", outcome.detail
    return ast.literal_eval(outcome.value)


def shape(tree):
    """The tree with variable names and constants erased, and method names kept."""
    return tuple(
        (type(node).__name__, getattr(node, "attr", ""), len(list(ast.iter_child_nodes(node))))
        for node in ast.walk(tree)
    )


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synthesis")
    summary = generate(FUNCTIONS, folder, workers=1)
    assert "grammar_fault" not in summary["reasons"]
    return read_functions(folder)


@pytest.fixture(scope="module")
def trees(functions):
    return [ast.parse(code) for code in functions]


@pytest.fixture(scope="module")
def values(functions):
    """The arguments and the output of every sample."""
    pairs = (pair for pairs in functions.values() for pair in pairs)
    return [ast.literal_eval(f"({arguments},), {output}") for arguments, output in pairs]


def test_there_are_exactly_as_many_distinct_functions_and_inputs_as_asked(functions):
    assert len(functions) == FUNCTIONS
    assert {len(dict(pairs)) for pairs in functions.values()} == {5}


def test_every_output_reproduces(functions):
    script = ["outputs = []"]
    for code, pairs in functions.items():
        script += [code, *(f"outputs.append(repr(f({arguments})))" for arguments, _ in pairs)]
    stated = [output for pairs in functions.values() for _, output in pairs]
    assert evaluate(script, "outputs") == stated


def test_samples_are_as_long_as_the_paper_allows(functions):
    for code, pairs in functions.items():
        for arguments, output in pairs:
            assert 75 <= len(f"{code}\nassert f({arguments}) == {output}") <= 300


def test_functions_differ_in_structure_and_not_only_in_names(trees):
    assert len(set(map(shape, trees))) >= 0.95 * FUNCTIONS


def test_every_method_of_str_list_and_dict_is_called(functions):
    script = [
        "import sys",
        "called = set()",
        "sys.setprofile(lambda _, event, c: event == 'c_call' and called.add(c.__qualname__))",
    ]
    for code, pairs in functions.items():
        script += [code, *(f"f({arguments})" for arguments, _ in pairs)]
    assert len(METHODS) == 69
    assert METHODS - evaluate(script, "called") == set()


def test_every_construct_and_one_to_three_arguments_are_common(trees):
    used = Counter(kind for tree in trees for kind in {type(node) for node in ast.walk(tree)})
    for kind in (ast.If, ast.For, ast.While, ast.Slice, ast.ListComp, ast.GeneratorExp, ast.Break):
        assert used[kind] >= 0.01 * FUNCTIONS, kind
    arities = Counter(len(tree.body[0].args.args) for tree in trees)
    assert set(arities) == {1, 2, 3}
    assert min(arities.values()) >= 0.05 * FUNCTIONS


def test_no_variable_is_left_unread_or_hides_a_builtin(trees):
    for tree in trees:
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        bound = {argument.arg for argument in tree.body[0].args.args}
        bound |= {name.id for name in names if isinstance(name.ctx, ast.Store)} - {"_"}
        assert bound.isdisjoint(dir(builtins))
        assert bound <= {name.id for name in names if isinstance(name.ctx, ast.Load)}


def test_echoes_and_constant_functions_are_rare(functions, values):
    assert sum(output in arguments for arguments, output in values) <= 0.1 * len(values)
    assert all(len({output for _, output in pairs}) > 1 for pairs in functions.values())


def test_outputs_are_of_all_the_usual_types(values):
    types = Counter(type(output) for _, output in values)
    for kind in (str, list, int, dict, bool):
        assert types[kind] >= 0.03 * len(values), kind


def test_the_inputs_reach_nearly_every_line(functions):
    # Each line but the first and the bare heads notes its own number before it runs.
    marked, total = [], 0
    for code, pairs in list(functions.items())[:600]:
        for line in code.split("\n"):
            margin = re.match(" *", line)[0]
            if margin and not line.strip().startswith(("else", "elif", "except")):
                marked.append(f"{margin}reached.add({total})")
                total += 1
            marked.append(line)
        marked += [f"f({arguments})" for arguments, _ in pairs]
    assert evaluate(["reached = set()", *marked], "len(reached)") >= 0.995 * total


def test_harder_functions_are_longer(tmp_path, functions):
    def mean_lines(codes):
        return sum(code.count("\n") for code in codes) / len(codes)

    for difficulty in ("easy", "hard"):
        generate(150, tmp_path / difficulty, difficulty=difficulty, workers=1)
    easy, hard = (mean_lines(read_functions(tmp_path / name)) for name in ("easy", "hard"))
    assert easy + 0.5 < mean_lines(functions) < hard - 0.5


def test_without_the_papers_filters_functions_may_be_longer(tmp_path):
    generate(60, tmp_path, difficulty="hard", filters="runnable", workers=1)
    assert max(map(len, read_functions(tmp_path))) > 300
