"""Prompt-lookup decoding: propose the tokens that followed an earlier match of the last few.

Answers copy from their prompt and weak models repeat themselves, so proposals are often right. The
model verifies each one, so a wrong proposal costs time and never changes an answer.
"""

from array import array
from collections.abc import Sequence
from itertools import cycle, islice

MATCH_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
SURE_MATCH = 4
"""Past this many matching tokens, a proposal is right often enough to pay in a full batch too."""


def lookup_tokens(tokens: Sequence[int], spare: int, limit: int) -> list[int]:
    """What followed the latest, longest earlier occurrence of the last tokens.

    `spare` tokens cost next to nothing to check; `limit` is the most that may be returned.
    """
    # A string of one character for each token, for the speed of its search.
    text = str(array("I", tokens), "utf-32-le", "surrogatepass")
    matched = end = 0
    for length in MATCH_LENGTHS:
        start = text.rfind(text[-length:], 0, -1)
        if start < 0:
            break
        matched, end = length, start + length
    count = min(2 * matched, max(spare, matched - SURE_MATCH), limit)
    return list(islice(cycle(tokens[end:]), count))
