"""Merge examples with shared prefixes into trees, and pack those into balanced micro-batches."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter


@dataclass(frozen=True, slots=True)
class Encoded:
    """An example's tokens. Those from `prompt_length` on are supervised."""

    id: str
    """Its sample's."""
    function: int
    input_ids: list[int]
    prompt_length: int
    advantage: float | None = None
    """Of a sampled answer: how much better it did than the others to its prompt."""
    masked: Sequence[int] = ()
    """Later places that are not supervised either: the user's turns in a chat."""


@dataclass
class Tree:
    """A prefix tree of examples: shared tokens are held once, as nodes in depth-first order.

    A causal model computes the same thing at a token whatever follows it. So if each node attends
    to its ancestors alone and has its depth as its position, every example comes out as it would
    by itself.
    """

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    """The descendants of node `i` are the nodes after it and before `ends[i]`."""
    targets: list[tuple[int, int]] = field(default_factory=list)
    """For each supervised token of each example: the node that predicts it, and the token."""
    ids: list[str] = field(default_factory=list)
    advantages: list[float] = field(default_factory=list)
    """For each target, that of its example, if the examples have any."""

    def __len__(self) -> int:
        return len(self.tokens)


def separate_trees(examples: Iterable[Encoded]) -> list[Tree]:
    """One tree for each example."""
    return [tree for example in examples for tree in _grow([example], 0)]


def shared_trees(examples: Iterable[Encoded], max_nodes: int) -> list[Tree]:
    """One tree for each function's run of examples, or several if it outgrows `max_nodes`."""
    functions = groupby(examples, attrgetter("function"))
    return [tree for _, group in functions for tree in _grow(group, max_nodes)]


def _grow(examples: Iterable[Encoded], max_nodes: int) -> list[Tree]:
    trees: list[Tree] = []
    path: list[int] = []
    # In sorted order, an example shares the most with the one before it.
    for example in sorted(examples, key=attrgetter("input_ids")):
        tokens = example.input_ids[:-1]  # The stop token is predicted, and never read.
        shared = _common_length(tokens, (trees[-1].tokens[node] for node in path))
        if not trees or len(trees[-1]) + len(tokens) - shared > max_nodes:
            trees.append(Tree())
            shared = 0
        tree = trees[-1]
        size = len(tree) + len(tokens) - shared
        path[shared:] = range(len(tree), size)
        tree.tokens += tokens[shared:]
        tree.positions += range(shared, len(tokens))
        tree.ends += [size] * (len(tokens) - shared)
        for node in path[:shared]:
            tree.ends[node] = size
        first = example.prompt_length
        targets = [*zip(path[first - 1 :], example.input_ids[first:], strict=True)]
        if masked := set(example.masked):
            targets = [one for place, one in enumerate(targets, first) if place not in masked]
        tree.targets += targets
        tree.ids.append(example.id)
        if example.advantage is not None:
            tree.advantages += [example.advantage] * len(targets)
    return trees


def _common_length(first: Iterable[int], second: Iterable[int]) -> int:
    length = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        length += 1
    return length


def deal(trees: Sequence[Tree], ranks: int, max_tokens: int) -> list[list[Tree]]:
    """Micro-batches of nearly equal size, within `max_tokens` unless they hold a single tree.

    ZeRO needs every rank to make the same number of forward passes, so the count is a multiple of
    `ranks` even if that leaves some empty.
    """
    longest_first = sorted(trees, key=len, reverse=True)
    tokens = sum(min(len(tree), max_tokens) for tree in trees)
    count = math.ceil(tokens / max_tokens / ranks) * ranks
    while True:
        batches: list[list[Tree]] = [[] for _ in range(count)]
        loads = [(0, index) for index in range(count)]
        for tree in longest_first:
            load, index = loads[0]
            if load and load + len(tree) > max_tokens:
                break
            batches[index].append(tree)
            heapq.heapreplace(loads, (load + len(tree), index))
        else:
            return batches
        count += ranks


def deal_padded(trees: Sequence[Tree], ranks: int, max_tokens: int) -> list[list[Tree]]:
    """As `deal`, for rows padded to the longest in their micro-batch: like lengths go together."""
    batches: list[list[Tree]] = []
    share = math.ceil(len(trees) / ranks)
    for tree in sorted(trees, key=len, reverse=True):
        if batches and len(batches[-1]) < min(max_tokens // len(batches[-1][0]), share):
            batches[-1].append(tree)
        else:
            batches.append([tree])
    return batches + [[] for _ in range(-len(batches) % ranks)]
