import ast
import random
from dataclasses import replace

import pytest

from cruxtune.core.types import Sample
from cruxtune.eval_hooks.scoring.rules import Trial
from cruxtune.eval_hooks.scoring.trial_drivers import run_alone
from cruxtune.eval_hooks.scoring.trials import settle
from cruxtune.programs.containment import is_self_contained, may_share_process
from cruxtune.programs.tracing.tracer import trace_samples
from tests.programs.random_programs import random_sample


def test_a_function_of_plain_values_may_share_a_process():
    code = "def f(a):\n try:\n  return sorted(a.split(), key=len)\n except ValueError:\n  print(a)"
    assert is_self_contained(ast.parse(code))


@pytest.mark.parametrize(
    "line",
    [
        "import json",
        "return a.__class__",
        "return (b for b in a).gi_frame",
        "return getattr(a, 'b')",
        "return __builtins__",
        "return globals()",
        "eval(a)",
        "len.count = 1",
        "class C: pass",
        "yield a",
    ],
)
def test_a_function_that_could_reach_further_may_not(line):
    assert not is_self_contained(ast.parse(f"def f(a):\n {line}"))


REACHING_EXPRESSIONS = [
    "__import__('math')", "a.__class__", "(b for b in a).gi_frame", "a.tb_next", "a.obj",
    "eval(a)", "exec(a)", "compile(a, '', 'exec')", "open(a)", "globals()", "locals()", "vars(a)",
    "getattr(a, 'b')", "setattr(a, 'b', 1)", "delattr(a, 'b')", "type(a)", "memoryview(a)",
    "input()", "breakpoint()", "ValueError.mro()", "[0 for print.count in [1]]",
    "\uff45xec(a)", "a._\uff3fclass_\uff3f", "a.gi_\uff46rame",
    "'{0.gi_frame}'.format(a)", "'{0[a:b].x}'.format(a)", "'{0:{1.x}}'.format(a, a)",
    "('{0' + '.x}').format(a)", "a.format_map(a)", "str.format(a, a)",
]  # fmt: skip
REACHING_STATEMENTS = [
    "from math import pi", "print.count += 1", "del print.count", "async def g(): pass",
    "yield from a", "def __step__(): pass", "match a:\n  case object(gi_frame=b): pass",
]  # fmt: skip
PLACES = [
    "b = {}", "b = lambda c={}: c", "b = [c for c in [] if {}]", 'b = f"{{0:{{ {} }}}}"',
    "b = dict(c={})", "b = {{**{}}}", "b = xs[::{}]", "b = ({}).count", "assert 1, {}",
    "def g(*, c: {}): pass", "b = 0 if 1 else 1 < 2 < ({})",
]  # fmt: skip


@pytest.mark.parametrize("line", REACHING_EXPRESSIONS + REACHING_STATEMENTS)
def test_reflection_and_changes_to_shared_objects_are_refused_however_they_are_spelt(line):
    assert not is_self_contained(ast.parse(f"def f(a):\n {line}"))


@pytest.mark.parametrize(
    "clause",
    [
        "except", "finally", "except BaseException", "except Exception", "except MemoryError",
        "except RuntimeError", "except (KeyError, BaseException)", "except* Exception", "except 5",
        "except missing", "except a()", "except \uff22aseException", "except \\\n ",
    ],
)  # fmt: skip
def test_a_handler_that_could_catch_a_limit_is_refused(clause):
    assert not is_self_contained(ast.parse(f"def f(a):\n try: a()\n {clause}: pass"))


@pytest.mark.parametrize(
    "line",
    [
        "KeyError = 5",
        "def g(KeyError): pass",
        "def KeyError(): pass",
        "match 5:\n case KeyError: pass",
        "try: pass\nexcept OSError as KeyError: pass",
    ],
)
def test_an_exception_class_may_not_be_rebound(line):
    assert not is_self_contained(ast.parse(line))


@pytest.mark.parametrize(
    "source",
    [
        "f('import os', '__class__', 'try to open the input')  # eval",
        "seen = []\ndef f(a):\n global seen\n for _ in a: seen += [hash(1)]",
        "def f(a):\n try: return a[0]\n except (KeyError, IndexError) as e: raise ValueError(e)",
        "f('{}. {name:.2f}'.format(1, name=2), lambda a: (b for b in a))",
    ],
)
def test_text_and_code_that_only_look_suspicious_may_share_a_process(source):
    assert may_share_process(source)


@pytest.mark.parametrize("source", ["def f(:", "a\0", "-" * 20_000 + "a"], ids=len)
def test_source_that_does_not_parse_runs_alone(source):
    assert not may_share_process(source)


def with_line(sample, line, draw):
    """The sample with `line` before one of the simple statements of its code."""
    lines = sample.code.split("\n")
    place = draw.choice([n for n, text in enumerate(lines) if text and not text.endswith(":")])
    indent = lines[place].removesuffix(lines[place].lstrip())
    lines.insert(place, indent + line)
    return replace(sample, code="\n".join(lines))


def test_one_reaching_expression_anywhere_in_a_random_program_is_found():
    draw = random.Random(0)
    # Some have a `finally` or a broad `except`, and are refused as they are.
    samples = [s for s in map(random_sample, range(300)) if may_share_process(s.code)]
    assert len(samples) > 50
    for sample in samples * 5:
        place, seed = draw.choice(PLACES), draw.random()
        plain, reaching = (
            ast.parse(with_line(sample, place.format(part), random.Random(seed)).code)
            for part in ("len(a)", draw.choice(REACHING_EXPRESSIONS))
        )
        assert is_self_contained(plain)
        assert not is_self_contained(reaching), ast.unparse(reaching)


def test_random_programs_get_the_same_trace_and_verdict_in_company_as_alone(sandbox):
    lines = [
        "pass",
        "__import__('builtins').len = lambda _: 1",
        "(n for n in []).gi_frame.f_builtins.update(len=lambda _: 1)",
        "\uff45xec('imp' 'ort builtins; builtins.sum = lambda _: 1')",
        "global len; len = lambda _: 1",
        "print.count = 1",
    ]
    draw = random.Random(0)
    samples = [with_line(random_sample(seed), draw.choice(lines), draw) for seed in range(120)]
    alone = [trace_samples([sample], sandbox)[0] for sample in samples]
    assert trace_samples(samples, sandbox) == alone

    programs = [
        f"{sample.code}\nassert {trace.result!r} == repr({sample.call})"
        for sample, trace in zip(samples, alone, strict=True)
        if trace.ending == "returned"
    ]
    verdicts = settle(enumerate(map(Trial, programs)), sandbox)
    assert len(programs) > 30
    assert list(verdicts.values()) == [o.value for o in sandbox.map(run_alone, programs)]


def test_memory_that_one_call_holds_does_not_fail_the_next(sandbox):
    code = "held = []\ndef f():\n    return 1\nheld.append(bytes(600 << 20))"
    traces = trace_samples([Sample("s", code, "", "")] * 2, sandbox)
    assert [trace.ending for trace in traces] == ["returned", "returned"]
