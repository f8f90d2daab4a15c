"""Lower the token cap to what the context has left, for servers that refuse to do it themselves."""

from collections.abc import Callable
from dataclasses import dataclass

from cruxtune.inference.generator import Completion


@dataclass(frozen=True, slots=True)
class Overflow:
    """The server's answer when the prompt and the cap together are longer than its context."""

    room: int | None
    """The largest cap that fits, if the error tells."""


def complete_within_context(ask: Callable[[int], Completion | Overflow], cap: int) -> Completion:
    """What a local model gives: a reply that runs to `cap` tokens or to the end of the context.

    Where the error does not tell the room, the cap is bisected. A refused request costs nothing,
    and the first reply that ends by itself ends the search.
    """
    found = ask(cap)
    if isinstance(found, Completion):
        return found
    longest, fits, refused = Completion("", "prompt_too_long"), 0, cap
    # Only the first error's figure is tried. vLLM may count a prompt only as far as the overflow.
    stated = None if found.room is None else max(found.room, 1)
    while refused - fits > 1:
        cap = stated if stated and fits < stated < refused else (fits + refused) // 2
        found = ask(cap)
        if isinstance(found, Overflow):
            refused = cap
        elif found.ending != "length" or cap == stated:
            return found
        else:
            longest, fits = found, cap
    return longest
