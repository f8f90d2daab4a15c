"""A served teacher whose every reply is scripted, and the functions that it is asked about."""

import json
import re
from collections import Counter

from tests.inference.servers import chat_reply

TESTED = (
    "def f(words, mark):\n    found = []\n    for word in words:\n        if mark in word:\n"
    "            found.append(word.replace(mark, '').title())\n    return found[::-1]"
)
ITEM = {"id": "tested", "code": TESTED, "input": "['a-b'], '-'", "output": "['Ab']"}
# Each returns 12 for 3, and also for -3. Its parameter's name says how the teacher replies.
BODIES = {
    "right": "return abs(right) * 4",
    "late": "total = late * late\n    total += 3\n    return total",
    "wrong": "while wrong < 12:\n        wrong += 1\n    return wrong",
    "cut": "return len(str(cut ** 2) + 'abcdefghijk')",
    "bare": "return max([bare, 12, -bare], default=None)",
    "quoting": "if quoting in (3, -3):\n        return 12\n    return 0",
    "peeking": "return sum(n for n in range(abs(peeking), 6))",
    "long": "pair = {long: 12, -long: 12}\n    return pair.get(3)",
    "hidden": "return int(f'1{abs(hidden) - 1}')",
    "unseen": "marks = ['-'] * abs(unseen)\n    return len(''.join(marks).center(12))",
    "tested": "'''\n    >>> f(3)\n    12\n    '''\n    return (tested % 3 or 6) << 1",
}
SAMPLES = [
    {"id": name, "code": f"def f({name}):\n    {body}", "input": "3", "output": "12"}
    for name, body in BODIES.items()
]
ANSWERS = {"output": ("f(3) == 12", "f(3) == 13"), "input": ("12 == f(-3)", "12 == f(20)")}
LONG = " ".join(["Wait, once more."] * 40)


def question_in(request):
    """The last problem of a prompt."""
    text = request.json.get("prompt") or request.json["messages"][0]["content"]
    return text.rpartition("[PYTHON]\n")[2].partition("\n[/PYTHON]")[0]


class ScriptedTeacher:
    def __init__(self, folder):
        self.folder, self.seeds = folder, {}

    def __call__(self, request):
        asked = question_in(request)
        seeds = self.seeds.setdefault(asked, Counter())
        seeds[request.json["seed"]] += 1
        name = re.match(r"def f\((\w*)", asked)[1]
        if name not in BODIES or not re.search(r"f\(3\) == \?\?$|12 == f\(\?\?\)$", asked):
            return chat_reply(content=_tagged("It is as shown.", self._looked_up(asked)))
        right, wrong = ANSWERS["output" if asked.endswith("== ??") else "input"]
        steps = f"Follow {name} line by line."
        match name:
            case "wrong":
                return chat_reply(content=_tagged(steps, wrong))
            case "late" if len(seeds) == 1:
                return chat_reply(content=_tagged("A guess.", wrong))
            case "cut":
                return chat_reply("length", content=_tagged(steps, right))
            case "bare":
                return chat_reply(content=f"The answer is:\n[ANSWER]\nassert {right}\n[/ANSWER]")
            case "hidden":
                return chat_reply(content=f"[ANSWER]assert {right}[/ANSWER]", reasoning=steps)
            case "quoting":
                steps = f"It is like this one:\n```python\n{TESTED.replace('found', 'hits')}\n```"
            case "peeking":
                code = self._rows("heldout")[0]["code"]
                steps = f"It is like this one:\n```python\n{code}\n```"
            case "long":
                steps = LONG
        return chat_reply(content=_tagged(steps, right))

    def _looked_up(self, asked):
        for row in self._rows("train"):
            call, output = f"f({row['input']})", row["output"]
            if asked == f"{row['code']}\n\nassert {call} == ??":
                return f"{call} == {output}"
            if asked == f"{row['code']}\n\nassert {output} == f(??)":
                return f"{output} == {call}"
        return "not a question of the train split"

    def _rows(self, split):
        lines = (self.folder / f"decontam/{split}.jsonl").read_text().splitlines()
        return list(map(json.loads, lines))


def _tagged(steps, assertion):
    return f"[THOUGHT]\n{steps}\n[/THOUGHT]\n[ANSWER]\nassert {assertion}\n[/ANSWER]"
