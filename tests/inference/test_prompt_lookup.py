"""Guesses continue the latest, longest repetition."""

import pytest

from cruxtune.inference.local.prompt_lookup import lookup_tokens


@pytest.mark.parametrize(
    ("tokens", "spare", "limit", "expected"),
    [
        ([1, 2, 3], 9, 9, []),
        ([1, 2, 3, 4, 9, 2, 8, 1, 2], 9, 9, [3, 4, 9, 2]),
        ([5, 1, 5, 2, 5], 9, 9, [2, 5]),
        ([1, 2, 3, 4, 1, 2], 1, 9, [3]),
        ([1, 2, 3, 4, 1, 2], 0, 9, []),
        ([150_000, 0xD800] * 20, 0, 5, [150_000, 0xD800, 150_000, 0xD800, 150_000]),
    ],
)
def test_a_guess_is_what_followed_before(tokens, spare, limit, expected):
    assert lookup_tokens(tokens, spare, limit) == expected
