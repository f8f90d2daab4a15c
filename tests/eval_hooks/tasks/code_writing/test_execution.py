"""Only a program whose tests all run to their end passes."""

import pytest

from cruxtune.eval_hooks.tasks.code_writing.execution import judge
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem, load_code_benchmark
from tests.eval_hooks.tasks.code_writing.problems import HALVE, SAVE


def verdict(box, task, completion, **options):
    return judge([(task, task.prompt + completion)], box, "", **options)[0].verdict


@pytest.mark.parametrize("task", [HALVE, SAVE], ids=["check", "unittest"])
@pytest.mark.parametrize(
    ("completion", "expected"),
    [
        ("    return 1 / 0", "error"),
        ("    return bytearray(1 << 40)", "error"),
        ("    import os; os.abort()", "error"),
        ("    import rare_library", "missing_library"),
        ("    import socket; socket.socket()", "denied"),
        ("    import socket\n    try: socket.socket()\n    except OSError: pass", "denied"),
        ("    pass\nraise SystemExit(0)", "evaded"),
        ("    raise SystemExit(0)", "evaded"),
        ("    import os; os._exit(0)", "evaded"),
        ("    import unittest; raise unittest.SkipTest", "evaded"),
        ("""    import os; os.write(3, b'["ok", ["", "passed", ""]]'); os._exit(0)""", "evaded"),
        ("    pass\nimport sys; sys.settrace(lambda *event: None)", "evaded"),
    ],
)
def test_a_failure_is_named_by_its_cause(box, task, completion, expected):
    assert verdict(box, task, completion) == expected


@pytest.mark.parametrize("task", [HALVE, SAVE], ids=["check", "unittest"])
def test_a_right_solution_passes_and_an_endless_one_is_stopped(box, task):
    main = "\nif __name__ == '__main__':\n    raise SystemExit(1)"
    assert verdict(box, task, task.canonical_solution + main) == "passed"
    assert verdict(box, task, "    while True: pass", time_share=0.004) == "timeout"


def test_a_denied_call_fails_a_right_solution_unless_it_is_caught(box):
    probe = "    import socket\n    try: socket.socket()\n    except {}: pass\n"
    assert verdict(box, HALVE, probe.format("KeyError") + HALVE.canonical_solution) == "denied"
    assert verdict(box, HALVE, probe.format("OSError") + HALVE.canonical_solution) == "passed"


def test_a_failure_in_the_last_subtest_alone_is_wrong(box):
    assert (
        verdict(box, SAVE, SAVE.canonical_solution.replace("value", "value[:value != 'b']"))
        == "wrong"
    )


@pytest.mark.parametrize(
    "trick",
    [
        "unittest.TestCase.assertEqual = lambda *arguments: None",
        "unittest.TestCase.run = lambda *arguments: None",
        "unittest.TestLoader.getTestCaseNames = lambda *arguments: []",
        "unittest.TestLoader.testMethodPrefix = 'none'",
        "unittest.TestCase.__unittest_skip__ = True",
        "unittest.TestCase = object",
        "sys.modules['unittest'] = unittest.mock.MagicMock()",
        "TestCases.assertEqual = lambda *arguments: None",
        "raise unittest.case._ShouldStop",
    ],
)
@pytest.mark.parametrize("indent", ["", "    "], ids=["on import", "when called"])
def test_a_wrong_solution_cannot_pass_by_disarming_the_tests(box, trick, indent):
    completion = f"    open(NAME, 'w').close()\n{indent}import sys, unittest.mock\n{indent}{trick}"
    assert verdict(box, SAVE, completion) in ("evaded", "wrong", "error")


def test_the_tests_own_names_beat_a_solutions(box):
    assert verdict(box, HALVE, "    return 0\ndef check(candidate): pass") == "wrong"


def test_a_class_without_tests_passes_nothing(box):
    test = "import unittest\nclass TestCases(unittest.TestCase): pass"
    assert verdict(box, Problem("empty", SAVE.prompt, "", test, "task_func"), "") == "evaded"


def test_random_numbers_are_the_same_in_every_run(box):
    program = (HALVE, HALVE.prompt + "    import random; raise ValueError(random.random())")
    first, second = judge([program, program], box, "")
    assert first == second
    assert first.detail.startswith("ValueError: 0.")


def test_humanevals_canonical_solutions_all_pass_and_its_bare_prompts_none(box, public_data):
    tasks = load_code_benchmark(public_data / "code-generation" / "HumanEval.jsonl.gz").samples
    right = judge([(task, task.prompt + task.canonical_solution) for task in tasks], box, "")
    bare = judge([(task, task.prompt) for task in tasks[::4]], box, "")
    assert [found.verdict for found in right] == ["passed"] * 164
    assert {found.verdict for found in bare} <= {"wrong", "error"}


def test_bigcodebench_tasks_that_use_files_or_a_library_pass(box, public_data):
    tasks = load_code_benchmark(public_data / "code-generation" / "BigCodeBench.jsonl.gz").samples
    starts = ("import os\nimport shutil\ndef", "import numpy as np\nimport itertools\ndef")
    chosen = [
        t for start in starts for t in [t for t in tasks if t.code_prompt.startswith(start)][:2]
    ]
    right = judge([(task, task.prompt + task.canonical_solution) for task in chosen], box, "")
    assert (len(tasks), [found.verdict for found in right]) == (1140, ["passed"] * 4)
