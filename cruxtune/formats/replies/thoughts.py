"""Take a model's thoughts out of its reply, for every task and for the reward.

A draft inside a thought is no answer, and a thought that was cut off has none.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from cruxtune.formats.replies.markers import Markers, is_mentioned

_OPENING_TAG = re.compile(r"\[ANSWER\]|<answer>")
_CLOSING_TAG = re.compile(r"\[/ANSWER\]|</answer>")
_ON_ITS_OWN_LINE = re.compile(rf"^[ \t*`]*+(?:{_OPENING_TAG.pattern})", re.MULTILINE)
_LONGEST_MARKER = 40


@dataclass(frozen=True)
class _Kind:
    markers: Markers
    requested: bool
    """A prompt asks for these tags, so a model may forget to close them before it answers."""


# Models are trained to write these. The last pair are gpt-oss's channels, which read
# "analysis...assistantfinal..." once their special tokens are stripped. Indented, that first word
# would be a variable in a function's body.
_TRAINED = (
    (r"<(?i:think)>", r"</(?i:think)>"),
    (r"<seed:think>", r"</seed:think>"),
    (r"\[THINK\]", r"\[/THINK\]"),
    (r"◁think▷", r"◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    (
        r"<\|channel\|>(?:analysis|commentary)|assistant(?:analysis|commentary)"
        r"|\A\n*+ ?analysis(?![:_]| [a-z=])",
        r"<\|channel\|>final(?: ?<\|constrain\|>\w+)?(?:<\|message\|>)?|assistantfinal"
        r"|\Afinal(?=[^a-z_:\s]|assert |def |import |from |f\()",
    ),
)
_REQUESTED = (
    *(
        (f"<(?i:{name})>", f"</(?i:{name})>")
        for name in ("thinking", "thought", "reasoning", "scratchpad")
    ),
    (r"\[THOUGHT\]", r"\[/THOUGHT\]"),
)
_KINDS = [
    _Kind(Markers(f"(?P<opening>{opening})|{closing}"), pairs is _REQUESTED)
    for pairs in (_TRAINED, _REQUESTED)
    for opening, closing in pairs
]
THOUGHT_MARKERS = Markers("|".join("|".join(pair) for pair in (*_TRAINED, *_REQUESTED)))


def without_thoughts(text: str) -> str:
    """What `text` says outside its thoughts."""
    if THOUGHT_MARKERS.first(text):
        for kind in _KINDS:
            text = _without(kind, text)
    return text


def divide_at_thought(text: str, *, requested: bool) -> tuple[str, str]:
    """`text` before and after the end of its last thought, of the requested kinds or the others."""
    kinds = (kind for kind in _KINDS if kind.requested == requested)
    markers = (marker for kind in kinds for marker in kind.markers.find(text))
    ends = (marker for marker in markers if not (marker["opening"] or is_mentioned(marker)))
    last = max(ends, key=re.Match.start, default=None)
    return (text[: last.start()], text[last.end() :]) if last else ("", text)


def thinks_unasked(text: str) -> bool:
    """Whether `text` has a marker that reasoning models write whatever the prompt says."""
    return any(kind.markers.first(text) for kind in _KINDS if not kind.requested)


def ends_in_thought(text: str) -> bool:
    return not without_thoughts(f"{text}\n\0").endswith("\0")


def template_opens_thoughts(replies: Collection[str]) -> bool:
    """Whether most of a model's `replies` close a thought that they did not open.

    One that was cut off in such a thought has no marker at all.
    """
    return sum(map(_closes_unopened_thought, replies)) > len(replies) / 2


def _closes_unopened_thought(text: str) -> bool:
    firsts = (kind.markers.first(text) for kind in _KINDS if not kind.requested)
    return bool(THOUGHT_MARKERS.first(text)) and any(m and not m["opening"] for m in firsts)


def thought_opened_by(prompt: str, *, cut_off: bool) -> str:
    """The marker that `prompt` ends with, if the completion must close it before it answers.

    A model that ends its reply itself may have answered without closing a requested tag.
    """
    end = prompt.rstrip()[-_LONGEST_MARKER:]
    for kind in _KINDS if THOUGHT_MARKERS.first(end) else ():
        for marker in kind.markers.find(end):
            if marker["opening"] and marker.end() == len(end) and (cut_off or not kind.requested):
                return marker[0]
    return ""


def _without(kind: _Kind, text: str) -> str:
    said: list[str] = []
    start, end, opening, mentioned = 0, len(text.rstrip()), None, False
    answers_first = _OPENING_TAG.match(text.lstrip())
    for marker in kind.markers.find(text):
        if marker["opening"]:
            mentioned = is_mentioned(marker) and (mentioned or not opening)
            opening = opening or marker
            continue
        if is_mentioned(marker) and (mentioned or not opening):
            continue
        after_answer = (start or answers_first) if kind.requested else start and marker.end() == end
        if opening:
            before = text[start : opening.start()]
            # What leads up to the first thought is a preamble, unless it is a finished answer.
            if start or _CLOSING_TAG.search(before) or marker.end() == end:
                said.append(before)
        elif after_answer:
            said.append(text[start : marker.start()])  # The marker is a stray one.
        else:
            said.clear()  # The prompt opened this thought.
        start, opening, mentioned = marker.end(), None, False
    if opening and not mentioned:
        rest = _tagged_answer(text[opening.end() :]) if kind.requested else ""
        return "\n".join([*said, text[start : opening.start()], rest])
    return "\n".join([*said, text[start:]])


def _tagged_answer(thought: str) -> str:
    """The answer that ends an unclosed thought: it opens a line, or nothing comes after it."""
    if tag := _ON_ITS_OWN_LINE.search(thought):
        return thought[tag.start() :]
    for tag in list(_OPENING_TAG.finditer(thought))[-1:]:
        _, *after = _CLOSING_TAG.split(thought[tag.end() :], maxsplit=1)
        if not "".join(after).strip(" \r\n.") and (after or not is_mentioned(tag)):
            return thought[tag.start() :]
    return ""
