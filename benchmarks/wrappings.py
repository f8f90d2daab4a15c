"""The ways in which corpora wrap code, and text that holds no benchmark item."""

import ast
import html
import json
import re
import shlex
import sysconfig
import textwrap
from collections.abc import Callable
from functools import cache
from pathlib import Path
from random import Random
from urllib.parse import quote

from cruxtune.core.types import Sample
from cruxtune.programs.rewrite.rewriter import rewrite

LIBRARY = Path(sysconfig.get_path("stdlib"))
BEFORE = "I can't work out (or even guess) what this does. It's from a colleague's file:"
AFTER = "Don't skip steps: what's the result, and why?"


def margin(code: str, mark: Callable[[int], str], first: int = 1) -> str:
    return "\n".join(mark(number) + line for number, line in enumerate(code.split("\n"), first))


def apart(block: str) -> str:
    return f"{BEFORE}\n\n{block}\n\n{AFTER}"


def fenced(code: str) -> str:
    return apart(f"```python\n{code}\n```")


def quoted(text: str) -> str:
    return margin(text, lambda _: "> ")


def numbered(code: str) -> str:
    return margin(code, lambda number: f"{number} ", first=7)


def highlighted(code: str) -> str:
    spans = re.sub(
        r"(\w+)|.",
        lambda m: f'<span class="n">{m[0]}</span>' if m[1] else html.escape(m[0]),
        code,
    )
    return f"<p>{BEFORE}</p><pre><code>{spans}</code></pre><p>{AFTER}</p>"


def session(code: str) -> str:
    return margin(code, lambda number: "... " if number > 1 else ">>> ") + "\n...\n>>> 1 + 1\n2"


def edited(code: str) -> str:
    """A diff that changes the function's last line."""
    *same, last = code.rstrip().split("\n")
    lines = [*(f" {line}" for line in same), "-    raise NotImplementedError", f"+{last}"]
    return "--- a/task.py\n+++ b/task.py\n@@ -1,9 +1,9 @@\n" + "\n".join(lines)


def in_json(text: str) -> str:
    return json.dumps({"name": "run", "arguments": {"source": text, "timeout": 5}})


def method(code: str) -> str:
    """The last function as a method, and its calls of itself through `self`."""
    before, _, function = f"\n{code}".rpartition("\ndef ")
    name, _, rest = function.partition("(")
    rest = re.sub(rf"(?<![\w.]){name}\(", f"self.{name}(", rest)
    return f"{before}\nclass Solution:\n" + textwrap.indent(f"def {name}(self, {rest}", "    ")


def in_source_file(code: str) -> str:
    head, mark, tail = (LIBRARY / "fnmatch.py").read_text().partition("\ndef filter(")
    return f"{head}\n{code}\n\n{mark}{tail}\n\n{(LIBRARY / 'colorsys.py').read_text()}"


WRAPPINGS: dict[str, Callable[[str], str]] = {
    "bare": lambda code: code,
    "fenced": fenced,
    "between paragraphs": apart,
    "tagged": lambda code: f"{BEFORE}\n[PYTHON]{code}[/PYTHON]\nassert f(1) == ??\n{AFTER}",
    "HTML": lambda code: f"{BEFORE} <code>{html.escape(code)}</code> {AFTER}",
    "HTML with <br>": lambda code: apart(
        html.escape(code).replace("\n", "<br>").replace(" ", "&nbsp;")
    ),
    "highlighted HTML": highlighted,
    "quoted": lambda code: apart(quoted(code)),
    "indented": lambda code: apart(textwrap.indent(code, "    ")),
    "numbered": lambda code: apart(numbered(code)),
    "numbered with bars": lambda code: apart(margin(code, lambda n: f"{n:>3} | ", first=98)),
    "numbered on the left": lambda code: apart(margin(code, lambda n: f"{n:<3}", first=8)),
    "commented out": lambda code: apart(margin(code, lambda _: "# ")),
    "numbered in a box": lambda code: apart(margin(code, lambda n: f"\u2502 {n:>2} \u2502 ", 8)),
    "in a log": lambda code: margin(code, lambda n: f"12:00:{n % 60:02} INFO runner: "),
    "terminal colours": lambda code: re.sub(r"\b(def|in|return)\b", "\x1b[34m\\1\x1b[0m", code),
    "shell command": lambda code: f"$ python -c {shlex.quote(code)}",
    "link": lambda code: f"{BEFORE} https://example.com/run#code={quote(code)}",
    "chat template": lambda code: f"<|im_start|>user\n{code.strip()}<|im_end|>\n<|im_start|>",
    "escaped newlines": lambda code: code.replace("\\", "\\\\").replace("\n", "\\n"),
    "REPL session": lambda code: apart(session(code)),
    "diff, added": lambda code: apart(margin(code, lambda _: "+")),
    "diff, edited": lambda code: apart(edited(code)),
    "JSON": lambda code: f"{BEFORE} {in_json(code)} {AFTER}",
    "JSON in JSON": lambda code: in_json(in_json(fenced(code))),
    "notebook": lambda code: json.dumps({"source": code.splitlines(keepends=True)}, indent=1),
    "Python string": lambda code: str({"code": code, "input": "1"}),
    "mid-sentence": lambda code: f"{BEFORE} {code.strip()} {AFTER}",
    "mid-sentence, full stop": lambda code: f"Take {code.strip()}. What does it give?",
    "Windows line ends": lambda code: fenced(code).replace("\n", "\r\n"),
    "among functions": lambda code: fenced(
        f"def load(path):\n    return open(path).read()\n\n{code}\n\ndef stop():\n    exit(3)"
    ),
    "method": lambda code: fenced(method(code)),
    "in a source file": in_source_file,
    "quoted mid-sentence": lambda code: quoted(quoted(f"{BEFORE} {code.strip()} {AFTER}")),
    "JSON, quoted, numbered": lambda code: in_json(quoted(fenced(numbered(code)))),
    "HTML, quoted, REPL": lambda code: f"<pre>{html.escape(quoted(session(code)))}</pre>",
}


def renamed(item: Sample, seed: int = 0) -> str:
    """With other names, and comments."""
    rng, lines = Random(f"{seed} {item.id}"), []
    for line in (rewrite(item, ["rename"], seed) or item).code.split("\n"):
        if line.startswith(" ") and rng.random() < 0.3:
            lines.append(line[: -len(line.lstrip())] + "# Here's the next step (see above")
        is_code = line.strip() and '"""' not in line
        lines.append(line + ("  # it's needed" if is_code and rng.random() < 0.3 else ""))
    return "\n".join(lines)


def as_script(item: Sample, *, reading: bool = False) -> str | None:
    """The function's body at the top level, with its arguments assigned or else read."""
    *others, function = ast.parse(item.code).body
    call = ast.parse(item.call, mode="eval").body
    if not (isinstance(function, ast.FunctionDef) and isinstance(call, ast.Call)):
        return None
    values = ["eval(input())" if reading else ast.unparse(value) for value in call.args]
    names = [argument.arg for argument in function.args.args]
    if len(names) != len(values) or any(value.startswith("*") for value in values):
        return None
    body = "\n".join(map(ast.unparse, function.body))
    body = re.sub(r"^( +)return (.*)", r"\1print(\2)\n\1exit()", body, flags=re.MULTILINE)
    body = re.sub(r"^return (.*)", r"print(\1)", body, flags=re.MULTILINE)
    arguments = (f"{name} = {value}" for name, value in zip(names, values, strict=True))
    return "\n".join([*map(ast.unparse, others), *arguments, body])


@cache
def source_files() -> list[Path]:
    """Python's own library, without its tests."""
    left_out = {"site-packages", "test", "tests", "idle_test", "encodings", "pydoc_data"}
    folders = [path for path in LIBRARY.iterdir() if path.name not in left_out]
    paths = (path for f in folders for path in (f.rglob("*.py") if f.is_dir() else [f]))
    return sorted(
        path
        for path in paths
        if path.suffix == ".py" and left_out.isdisjoint(path.parts) and path.stat().st_size
    )


@cache
def paragraphs() -> list[str]:
    """English from the library's docstrings and its language reference."""
    from pydoc_data.topics import topics

    texts = list(topics.values())
    for path in source_files():
        texts += path.read_text(errors="replace").split('"""')[1::2]
    found = (" ".join(part.split()) for text in texts for part in text.split("\n\n"))
    return sorted({p for p in found if len(p) > 120 and re.fullmatch(r"[A-Z][^=>_{\[]*\.", p)})


def prose(rng: Random, count: int) -> str:
    return "\n\n".join(rng.choices(paragraphs(), k=count))
