"""What the paper's recipe asks of a model: after two examples, a function that uses a method."""

from dataclasses import dataclass
from random import Random

METHODS = tuple(
    f"{kind.__name__}.{name}"
    for kind in (str, list, dict)
    for name in dir(kind)
    if not name.startswith("_")
)
HEADING = "# Exercise"
OPENING = "def f"
"""The prompt ends with this, so that a base model has to go on with a function."""


@dataclass(frozen=True)
class Demonstration:
    method: str
    code: str
    inputs: tuple[str, ...]


STRING_DEMONSTRATIONS = (
    Demonstration(
        "str.partition",
        "def f(entry, mark):\n    key, found, rest = entry.partition(mark)\n"
        "    if not found:\n        return [key]\n    return [rest, key[:2]]",
        ("'size=12', '='", "'plain', ':'", "'a-b-c', '-'", "'', 'x'", "'to: you', ': '"),
    ),
    Demonstration(
        "str.isupper",
        "def f(title):\n    marks = ''\n    for letter in title:\n"
        "        marks += '^' if letter.isupper() else letter\n    return marks",
        ("'McCoy'", "'quiet'", "'A1 b2'", "'USB-c'", "'iPod Nano'"),
    ),
    Demonstration(
        "str.removesuffix",
        "def f(name, ending):\n    rounds = 0\n    while ending and name.endswith(ending):\n"
        "        name = name.removesuffix(ending)\n        rounds += 1\n    return name, rounds",
        ("'banana', 'na'", "'log.gz', '.gz'", "'hmm', 'x'", "'wow!!!', '!'", "'abab', 'ab'"),
    ),
    Demonstration(
        "str.rjust",
        "def f(cells, width):\n    row = [cell.rjust(width, '.') for cell in cells if cell]\n"
        "    return '|'.join(row[::-1])",
        ("['a', 'bc'], 3", "[], 2", "['', 'sum'], 5", "['7', '42', 'x'], 2", "['wide'], 1"),
    ),
    Demonstration(
        "str.find",
        "def f(line, needle):\n    first = line.find(needle)\n    if first < 0:\n"
        "        return False\n    return needle in line[first + 1:]",
        ("'cocoa', 'co'", "'tea', 'e'", "'milk', 'z'", "'1 + 1', '1'", "'aaa', 'aa'"),
    ),
)
CONTAINER_DEMONSTRATIONS = (
    Demonstration(
        "list.insert",
        "def f(queue, guest):\n    if guest in queue:\n        return queue[1:]\n"
        "    queue.insert(len(queue) // 2, guest)\n    return queue",
        ("['al', 'bo'], 'cy'", "[4, 9, 2], 9", "[], 'z'", "[1, 2, 3, 4], 0", "['x'], 'x'"),
    ),
    Demonstration(
        "list.pop",
        "def f(steps):\n    path = []\n    for step in steps:\n        if step >= 0:\n"
        "            path.append(step)\n        elif path:\n            path.pop()\n"
        "    return path",
        ("[3, 8, -1, 5]", "[-2, 7]", "[1, -1, -1]", "[0, 6, 6]", "[9, 4, 2, -3, -3]"),
    ),
    Demonstration(
        "list.count",
        "def f(votes, least):\n    winners = 0\n    for place, vote in enumerate(votes):\n"
        "        if votes[place:].count(vote) == least:\n            winners += 1\n"
        "    return winners",
        ("['y', 'n', 'y'], 2", "[5, 5, 5], 1", "[], 3", "[1, 2, 1, 2], 2", "['a', 'b'], 1"),
    ),
    Demonstration(
        "dict.setdefault",
        "def f(words):\n    shelves = {}\n    for word in words:\n"
        "        shelves.setdefault(word[-1:], []).append(len(word))\n    return shelves",
        ("['sun', 'rain']", "['a', 'be', 'sea']", "[]", "['', 'ox']", "['red', 'tan', 'mud']"),
    ),
    Demonstration(
        "dict.get",
        "def f(links, start):\n    middle = links.get(start, start)\n"
        "    if middle == start:\n        return 'stuck'\n    return links.get(middle, middle)",
        (
            *("{'a': 'b', 'b': 'c'}, 'a'", "{1: 2}, 1", "{}, 'q'"),
            *("{3: 3, 4: 3}, 4", "{'up': 'down', 'down': 'up'}, 'up'"),
        ),
    ),
)


def method_of(number: int, seed: int) -> str:
    """The methods take turns, in an order that mixes the three types in a short run too."""
    return Random(seed).sample(METHODS, len(METHODS))[number % len(METHODS)]


def recipe_prompt(number: int, inputs: int, seed: int) -> str:
    """A string example and a container example, in either order, and then the request."""
    rng = Random(f"{seed}:{number}")
    shown = [rng.choice(STRING_DEMONSTRATIONS), rng.choice(CONTAINER_DEMONSTRATIONS)]
    rng.shuffle(shown)
    parts = [_exercise(example, example.inputs[:inputs]) for example in shown]
    return "".join(parts) + _heading(method_of(number, seed), inputs) + OPENING


def _exercise(example: Demonstration, inputs: tuple[str, ...]) -> str:
    calls = "".join(f"f({arguments})\n" for arguments in inputs)
    return f"{_heading(example.method, len(inputs))}{example.code}\n\n{calls}\n"


def _heading(method: str, inputs: int) -> str:
    return f"{HEADING}: write a short function that uses {method}, then {inputs} different calls.\n"
