import html
import pickle
import re
import time
from itertools import product
from random import Random
from urllib.parse import quote, quote_plus, urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.wrappings import WRAPPINGS, fenced, margin, prose, renamed, source_files
from cruxtune.core.config.decontam import LEVELS
from cruxtune.core.types import Sample
from cruxtune.decontam import detector as module
from cruxtune.decontam.corpus.finder import find_code
from cruxtune.decontam.corpus.margins import without_prefixes
from cruxtune.decontam.corpus.screening import Items
from cruxtune.decontam.corpus.unwrapping import unwrap
from cruxtune.decontam.corpus.view import View
from cruxtune.decontam.detector import Detector
from cruxtune.decontam.matches import CANONICAL, FUNCTION, NGRAM, Item, list_items
from tests.decontam import fuzz
from tests.decontam.corpus import BENCHMARK, ECHO, ROWS, STAIRS, WEAVE

CLIMB = ROWS["canonical"]["code"]
"""`STAIRS`, with no ten words in common."""
CROWD = "".join(f"def load_{n}(path):\n    return open(path).readlines()\n\n" for n in range(7))
"""Enough functions for a source file."""


@pytest.fixture(scope="module")
def detector(sandbox):
    return Detector(list_items([BENCHMARK]), sandbox)


@pytest.fixture
def examine(detector, sandbox):
    return lambda *texts, **options: list(
        detector.examine(({"text": text} for text in texts), sandbox, **options)
    )


def verdict(findings):
    hit = findings.deciding(0.7)
    return hit and (BENCHMARK.samples[hit.item].id, LEVELS[hit.level])


def test_each_level_decides_its_own_row(examine):
    levels = ["function", "ngram", "canonical", "minhash"]
    found = examine(*(ROWS[name]["code"] for name in [*levels, "unrelated"]))
    assert [hit and hit[1] for hit in map(verdict, found)] == [*levels, None]


def test_copies_and_rewrites_are_found_in_every_wrapping(cruxeval, sandbox):
    items = Random(0).sample(cruxeval.samples, 4)
    detector = Detector(list_items([cruxeval.narrowed_to(items)]), sandbox)
    cases = [
        (name, number, level, wrap(code))
        for name, wrap in WRAPPINGS.items()
        for number, item in enumerate(items)
        for level, code in ((FUNCTION, item.code), (CANONICAL, renamed(item)))
        if (name, level) != ("method", FUNCTION)
    ]
    found = detector.examine(({"text": case[-1]} for case in cases), sandbox)
    missed = [
        case
        for case, findings in zip(cases, found, strict=True)
        if case[1:3] not in {hit[:2] for hit in findings.hits}
    ]
    assert missed == []


@pytest.mark.parametrize(
    ("inner", "outer"),
    [
        *product(["mid-sentence", "tagged", "HTML", "REPL session"], ["in a log", "diff, added"]),
        *product(["highlighted HTML"], ["in a log", "commented out", "numbered in a box"]),
        *product(["bare", "highlighted HTML", "terminal colours", "link"], ["link", "form"]),
        ("quoted mid-sentence", "diff, edited"),
    ],
)
def test_a_rewrite_is_found_in_one_wrapping_inside_another(examine, inner, outer):
    wrappings = WRAPPINGS | {"form": lambda text: f"/run?{urlencode({'code': text})}"}
    (findings,) = examine(wrappings[outer](wrappings[inner](CLIMB)))
    assert verdict(findings) == ("stairs", "canonical")


@pytest.mark.parametrize("other", ["", "/?q=def+main() ", "/?q=def%20main "])
@pytest.mark.parametrize(("encode", "safe"), [(quote, "+"), (quote_plus, ""), (quote_plus, "()")])
def test_a_plus_in_a_link_may_be_a_space_or_a_plus_whatever_other_links_have(other, encode, safe):
    code = "def f(a, b):\n    return a + b"
    assert any(view.text.endswith(code) for view in unwrap(other + encode(code, safe)).code)


def test_lines_of_prose_that_begin_alike_do_not_hide_a_logs_prefix(examine):
    chat = "".join(f"{who}: why does def g(x) fail?\n{who}: never mind\n" for who in "ABCDEFGH")
    (findings,) = examine(chat + margin(CLIMB, lambda _: "INFO runner: "))
    assert verdict(findings) == ("stairs", "canonical")


def test_the_tags_that_begin_highlighted_lines_are_no_prefix():
    line = '<span class="linenos">{}</span><span class="{}">{}</span>'.format
    page = f"{line(1, 'k', 'def')} f(x):\n{line(2, 'w', '    ')}return x"
    assert list(without_prefixes(View(page))) == []


@pytest.mark.parametrize("name", ["fenced", "HTML", "quoted", "JSON", "Windows line ends"])
def test_a_span_covers_the_code_as_it_stands_in_the_text(examine, name):
    text = WRAPPINGS[name](CLIMB)
    hit = examine(text)[0].deciding(0.7)
    assert text[hit.start : hit.end].startswith("def climb(xs):")
    assert text[hit.start : hit.end].endswith("return ys")


def test_a_hit_names_its_field_and_every_function_of_a_row_is_compared(detector, sandbox):
    row = {"id": "7", "question": f"Is {ECHO} right?", "answer": fenced(f"{CLIMB}\n\n{WEAVE}")}
    (findings,) = detector.examine([row], sandbox)
    exact = {
        (h.item, h.field, row[h.field][h.start : h.end])
        for h in findings.hits
        if h.level == CANONICAL
    }
    assert exact >= {(0, "answer", WEAVE), (1, "answer", CLIMB)}
    assert (2, FUNCTION, 1.0, "question", 3, 3 + len(ECHO)) in findings.hits


@pytest.mark.parametrize(
    "text",
    [
        f"([{{'''xyz{ECHO}and so on",
        ECHO.replace("\n", " "),
        ECHO.replace("\n", "\\n"),
        "\n".join(f"12:00:0{n} INFO runner {line}" for n, line in enumerate(ECHO.split("\n"))),
        f"\0\ud800{ECHO}, I think.",
    ],
)
def test_a_verbatim_copy_is_caught_when_nothing_parses(examine, text):
    assert verdict(examine(text)[0]) == ("echo", "function")


def test_a_longer_or_edited_function_is_no_verbatim_copy(examine):
    found = examine(ECHO + ".upper()", ECHO.replace("\n", "\n    text += '!'\n"))
    assert not [hit for findings in found for hit in findings.hits if hit.level == FUNCTION]


def test_ten_shared_words_are_found_at_any_offset_and_nine_are_not(examine):
    words = WEAVE.split()[3:13]
    for count, expected in ((10, [NGRAM]), (9, [])):
        texts = ["so " * n + " ".join(words[:count]) + " no" * n for n in range(11)]
        assert [[hit.level for hit in f.hits] for f in examine(*texts)] == [expected] * 11


BODY = "ys = []\nfor j, x in enumerate(xs):\n    if x != 4:\n        ys.append(3 * x - j)\n"


@pytest.mark.parametrize(
    "script",
    [
        f"xs = [1, 2]\n{BODY}print(ys)",
        f"xs = list(map(int, input().split()))\n{BODY}print('Result:', ys)",
        f"import json, sys\nxs = json.load(sys.stdin)\n{BODY}print(json.dumps(ys))",
        f"data = json.load(sys.stdin)\nxs = data['xs']\n{BODY}print(ys)",
        f"Start with xs = [1, 2]\n{BODY}print(f'Result: {{ys}}')\nWhat is printed?",
        f"{BODY}return ys",
        f"xs = [5]\n{BODY}assert ys == [15]",
        "def main():\n    xs = eval(input())\n    " + BODY.replace("\n", "\n    ") + "print(ys)",
        "if __name__ == '__main__':\n    xs = [5]\n    "
        + BODY.replace("\n", "\n    ")
        + "print(ys)",
        ">>> xs = [5]\n>>> len(xs)\n1\n>>> [3 * x - j for j, x in enumerate(xs) if x != 4]\n[15]",
    ],
)
def test_a_script_is_compared_as_the_function_whose_body_it_is(examine, script):
    assert [verdict(f) for f in examine(script, fenced(script))] == [("stairs", "canonical")] * 2


def test_a_minus_that_an_editor_made_a_dash_is_read_as_a_minus(examine):
    assert verdict(examine(CLIMB.replace(" - ", " \u2013 "))[0]) == ("stairs", "canonical")


@pytest.mark.parametrize("quotes", ["\u2018\u2019", "\u2019\u2019", "\u201c\u201d", "\u201d\u201d"])
def test_strings_are_read_whichever_curly_quotes_enclose_them(examine, quotes):
    code = re.sub(r"'(.*?)'", quotes[0] + r"\1" + quotes[1], WEAVE)
    for found in examine(code, fenced(code)):
        assert (0, CANONICAL) in [(hit.item, hit.level) for hit in found.hits]


def test_escaped_newlines_are_read_though_the_code_has_quotes_and_colons(examine):
    code = CLIMB.replace("ys = []", "ys, unused = [], {'a': 'b'}")
    assert verdict(examine(code.replace("\n", "\\n"))[0]) == ("stairs", "canonical")


@pytest.mark.parametrize("mark", ["&#13;", "&#13;&#10;", "\\x0d", "\\u000d"])
def test_an_escaped_carriage_return_ends_a_line(examine, mark):
    (findings,) = examine('Run \\"this\\": ' + CLIMB.replace("\n", mark))
    assert (verdict(findings), findings.partial) == (("stairs", "canonical"), False)


def test_a_method_is_compared_with_the_methods_that_it_calls(examine):
    code = """class Solution:
    def step(self, j, x):
        return 3 * x - j
    def climb(self, xs):
        return [self.step(j, x) for j, x in enumerate(xs) if x != 4]"""
    assert verdict(examine(code)[0]) == ("stairs", "canonical")


def test_a_broken_function_is_counted_and_a_wrapped_one_is_not(examine):
    broken = CLIMB.replace("    ys = []", "    ys = []\n    oops(]")
    found = examine(broken, WRAPPINGS["quoted"](CLIMB), "Nothing here (really).")
    assert [(f.has_code, f.unparsed, bool(verdict(f))) for f in found] == [
        (True, True, True),
        (True, False, True),
        (False, False, False),
    ]


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_a_function_that_lost_its_indentation_is_compared_by_its_tokens(examine, separator):
    flat = separator.join(map(str.strip, WEAVE.split("\n")))
    flat = flat.replace("char", "c").replace("out", "o")
    assert verdict(examine(fenced(flat))[0]) == ("weave", "minhash")


def test_a_short_item_is_matched_within_other_code_only_if_it_is_worded_alike(sandbox):
    code = "def f(xs):\n    for i in range(0):\n        xs.pop()\n    return xs"
    item = Sample("idle", code, "[7, 12, 40]", "")
    detector = Detector([Item("toy", item)], sandbox)
    texts = {
        "def same(a):\n    return a": True,
        "class Rows:\n    def __iter__(self):\n        return self": False,
        WRAPPINGS["in a source file"]("def same(a):\n    return a"): False,
        WRAPPINGS["in a source file"](renamed(item)): True,
        "x = [1]\nprint(x)": False,
        "x = [7, 12, 40]\nprint(x)": True,
    }
    found = detector.examine(({"text": text} for text in texts), sandbox)
    assert [findings.deciding(0.7) is not None for findings in found] == list(texts.values())


def test_a_rewrite_among_many_functions_is_found_in_every_wrapping(examine):
    quoting = CLIMB.replace("ys = []", "ys, unused = [], 'a'").replace("!= 4", "not in [4]")
    found = examine(*(wrap(CROWD + quoting) for wrap in WRAPPINGS.values()))
    verdicts = dict(zip(WRAPPINGS, map(verdict, found), strict=True))
    assert verdicts == dict.fromkeys(WRAPPINGS, ("stairs", "canonical"))


@pytest.mark.parametrize(
    "quote", [repr, '"""{}"""'.format, lambda text: margin(text, lambda _: "# ")]
)
@pytest.mark.parametrize("name", ["bare", "HTML with <br>", "diff, added", "REPL session"])
def test_a_rewrite_is_found_in_the_strings_and_comments_of_a_source_file(examine, name, quote):
    text = CROWD + quote(f"\n{WRAPPINGS[name](CLIMB)}\n")
    assert verdict(examine(text)[0]) == ("stairs", "canonical")


@pytest.mark.parametrize(
    "helpers",
    [
        "def step(j, x):\n    return 3 * x - j",
        "step = lambda j, x: 3 * x - j",
        "def step(j, x):\n    return inner(x) - j\ndef inner(x):\n    return 3 * x",
    ],
)
def test_a_rewrite_in_a_source_file_is_found_wherever_its_helper_stands(examine, helpers):
    code = "def climb(xs):\n    return [step(j, x) for j, x in enumerate(xs) if x != 4]\n"
    found = examine(f"{helpers}\n{code}{CROWD}", f"{CROWD}{code}{helpers}")
    assert list(map(verdict, found)) == [("stairs", "canonical")] * 2


def test_a_function_that_draws_in_a_foreign_one_is_left_out():
    calls = {"far": "near(x)", "near": "foreign(x)", "foreign": "x.ranked()", "own": "x(1)"}
    text = CROWD + "".join(f"def {name}(x):\n    return {call}\n" for name, call in calls.items())
    text += "def passed(foreign):\n    return foreign(1)\n"
    units = find_code(text, Items.of([CROWD])).units
    assert [unit.readings[0].name for unit in units[7:]] == ["own", "passed"]


def test_a_long_module_is_a_source_file_unless_it_is_prose_or_an_item_is_as_long():
    filler, items = "import os\n" * 100, Items.of([STAIRS])
    texts = filler, fenced(filler), "#\n" * 100, f'"""{filler}"""\n'
    found = [find_code(text + CLIMB, items).is_source_file for text in texts]
    assert found == [True, False, False, False]
    assert not find_code(filler + CLIMB, Items.of([filler[:600]])).is_source_file


def test_a_wrapped_lambda_is_found_among_many_functions(examine):
    code = "> g = lambda xs: [3 * x - j for j, x in enumerate(xs) if x != 4]\n"
    assert verdict(examine(CROWD + code)[0]) == ("stairs", "canonical")


def test_escaped_code_is_decoded_though_only_its_strings_show_it(sandbox):
    code = "def f(pairs):\n    return ['<' + k.strip() + '>' for k in sorted(pairs) if k]"
    detector = Detector([Item("toy", Sample("tags", code, "[]", ""))], sandbox)
    text = CROWD + html.escape(code.replace("k", "key"), quote=False)
    assert next(detector.examine([{"text": text}], sandbox)).deciding(0.7).level == CANONICAL


@pytest.mark.parametrize("question", ["\u8fd9\u4e2a\u51fd\u6570\uff1f", "\u306e\u7d50\u679c"])
def test_prose_may_follow_a_function_with_no_space(examine, question):
    assert verdict(examine(CLIMB.strip() + question)[0]) == ("stairs", "canonical")


def test_markdown_escapes_are_read_where_no_name_has_an_underscore(examine):
    texts = (re.sub(r"[][*]", r"\\\g<0>", code) for code in (STAIRS, CLIMB))
    assert [verdict(f)[1] for f in examine(*texts)] == ["function", "canonical"]


def test_prose_and_source_files_are_not_flagged(cruxeval, sandbox):
    rng, detector = Random(0), Detector(list_items([cruxeval]), sandbox)
    files = [path.read_text(errors="replace") for path in rng.sample(source_files(), 20)]
    rows = [{"text": text} for text in files + [prose(rng, 6) for _ in range(200)]]
    flags = [f.deciding(0.7) is not None for f in detector.examine(rows, sandbox)]
    assert not any(flags)


def test_text_with_no_code_never_reaches_the_sandbox(detector):
    class Unused:
        workers = 1

    (findings,) = detector.examine([{"text": "We return (by default) to print it."}], Unused())
    assert findings == ([], [], False, False, False)


def test_a_pickled_detector_starts_its_own_sandbox(detector):
    with pickle.loads(pickle.dumps(detector)) as copy:
        assert verdict(next(copy.examine([{"text": CLIMB}]))) == ("stairs", "canonical")
        pickle.dumps(copy)


def test_a_row_past_a_limit_says_so_and_still_loses_its_verbatim_copy(examine, monkeypatch):
    monkeypatch.setattr(module, "MOST_PARSED", 1000)
    deep = "def g(x):\n    return " + "x + " * 900 + "x"
    nested = "\n".join("> # 1 " * 40 + line for line in CLIMB.split("\n"))
    found = examine(*(f"{text}\n{STAIRS}" for text in ("x = 1\n" * 200, nested)), CLIMB)
    assert [(f.partial, verdict(f)[1]) for f in found] == [
        (True, "function"),
        (True, "function"),
        (False, "canonical"),
    ]
    monkeypatch.undo()
    (findings,) = examine(f"{deep}\n{CLIMB}")
    assert (findings.partial, verdict(findings)) == (True, ("stairs", "canonical"))


def test_only_so_many_pieces_of_a_row_are_run(examine, monkeypatch):
    monkeypatch.setattr(module, "MOST_RUN", 3)
    texts = ("\n".join(fenced(f"def g(x):\n    return x + {n}") for n in range(k)) for k in (3, 5))
    assert [(len(f.pieces), f.partial) for f in examine(*texts, pieces=True)] == [
        (3, False),
        (3, True),
    ]


@pytest.mark.parametrize(
    "unit",
    [
        *("def f(text", "\\n", '\\n", ', "<a b='", "\n 1", "\n+  ", " ", "\n", "x.y(", WEAVE[:90]),
        *("\\'", '\\"', '\\"""', "\n\\'''", "#", "\n#", "\xe9return ", "\na.b"),
        *("x def</", "\nx def</", "%def+", "%def+f("),
    ],
)
def test_the_checks_outside_the_sandbox_take_linear_time(detector, unit):
    start = time.process_time()
    for head in (ECHO, f"{CROWD}'<p>'"):
        next(detector._batches([{"text": f"{head}\n" + unit * (100_000 // len(unit))}]))
    assert time.process_time() - start < 5


FRAGMENTS = [
    *CLIMB.split("\n"),
    *"\n\n\n ()'\"\\>+-#:",
    "\\n",
    "<br>",
    "&gt;",
    "12 ",
    "print(",
    '"""',
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_no_text_makes_the_finder_fail(text):
    fuzz.check(text)


def test_a_piece_is_a_listing_with_what_it_uses_of_the_others(examine):
    helper, user = (
        "import math\ndef root(x):\n    return math.sqrt(x)",
        "n = 4\nif n: print(root(n))",
    )
    text = "\n".join(map(fenced, [helper, CLIMB, user]))
    (findings,) = examine(WRAPPINGS["quoted"](text), pieces=True)
    assert {piece.code for piece in findings.pieces} == {helper, CLIMB, f"{helper}\n{user}"}
