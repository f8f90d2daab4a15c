"""Small tasks in the two benchmarks' forms."""

from cruxtune.core.files import write_jsonl
from cruxtune.eval_hooks.tasks.code_writing.problems import Problem

HALVE = Problem(
    "Toy/halve",
    prompt='import math\n\ndef halve(n):\n    """Half of n, rounded up."""\n',
    canonical_solution="    return math.ceil(n / 2)\n",
    test="def check(candidate):\n    assert candidate(5) == 3\n    assert candidate(4) == 2\n",
    entry_point="halve",
)
SAVE = Problem(
    "Toy/save",
    prompt='import json\nNAME = "a.json"\ndef task_func(value):\n    """Save value as NAME."""\n',
    canonical_solution="    with open(NAME, 'w') as file:\n        json.dump(value, file)",
    test="""import unittest
class TestCases(unittest.TestCase):
    def test_list(self):
        task_func([1])
        self.assertEqual(open('a.json').read(), '[1]')
    def test_text(self):
        for text in 'ab':
            with self.subTest(text):
                task_func(text)
                self.assertEqual(open('a.json').read(), f'"{text}"')
""",
    entry_point="task_func",
    code_prompt='import json\nNAME = "a.json"\ndef task_func(value):\n',
    instruct_prompt="Save a value as JSON.",
)


def giving(name, body):
    """A task whose canonical solution is `body`, and whose test wants a 1."""
    test = "def check(candidate):\n    assert candidate() == 1\n"
    return Problem(f"Toy/{name}", 'def one():\n    """Give 1."""\n', f"    {body}\n", test, "one")


NEEDS_LIBRARY = giving("library", "import rare_library; return rare_library.ONE")
NEEDS_SOCKET = giving("socket", "import socket; socket.socket(); return 1")


def write_benchmark(path, *tasks):
    write_jsonl(path, map(Problem.to_row, tasks))
    return path
