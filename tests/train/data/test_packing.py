from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cruxtune.train.data.packing import (
    Encoded,
    Tree,
    deal,
    deal_padded,
    separate_trees,
    shared_trees,
)

# Three tokens make shared beginnings, repeats and one example inside another all common.
tokens = st.lists(st.integers(0, 2), min_size=1, max_size=5)
examples = st.lists(
    st.builds(
        lambda function, prompt, answer: Encoded("id", function, prompt + answer, len(prompt)),
        st.integers(0, 1),
        tokens,
        tokens,
    ),
    min_size=1,
    max_size=12,
)
trees = st.lists(st.integers(1, 40).map(lambda size: Tree([0] * size)), min_size=1, max_size=30)


def lessons(trees):
    """Each supervised token, with all that the model sees when it predicts it."""
    found = Counter()
    for tree in trees:
        for node, label in tree.targets:
            seen = [other for other in range(node + 1) if node < tree.ends[other]]
            found[tuple((tree.positions[n], tree.tokens[n]) for n in seen), label] += 1
    return found


@given(examples, st.integers(1, 30))
def test_trees_teach_exactly_what_the_examples_do(examples, max_nodes):
    expected = Counter(
        (tuple(enumerate(example.input_ids[:place])), example.input_ids[place])
        for example in examples
        for place in range(example.prompt_length, len(example.input_ids))
    )
    shared = shared_trees(examples, max_nodes)
    assert lessons(shared) == lessons(separate_trees(examples)) == expected
    assert all(len(tree) <= max_nodes or len(tree.ids) == 1 for tree in shared)


def test_a_function_is_held_once_and_stop_tokens_not_at_all():
    function, stop = [1, 2, 3, 4], 0
    assertions = [[5, 6], [7, 8], [5, 9]]
    (tree,) = shared_trees([Encoded("id", 0, [*function, *a, stop], 5) for a in assertions], 100)
    assert tree.tokens == [1, 2, 3, 4, 5, 6, 9, 7, 8]
    assert tree.positions == [0, 1, 2, 3, 4, 5, 5, 4, 5]


@pytest.mark.parametrize(
    ("dealer", "size"),
    [
        (deal, lambda batch: sum(map(len, batch))),
        (deal_padded, lambda batch: len(batch) * max(map(len, batch))),
    ],
)
@given(trees=trees, ranks=st.integers(1, 5), max_tokens=st.integers(1, 100))
def test_ranks_get_equally_many_micro_batches_within_the_limit(
    dealer, size, trees, ranks, max_tokens
):
    batches = dealer(trees, ranks, max_tokens)
    assert len(batches) % ranks == 0
    assert sorted(id(tree) for batch in batches for tree in batch) == sorted(map(id, trees))
    assert all(len(batch) <= 1 or size(batch) <= max_tokens for batch in batches)


def test_ranks_get_even_loads_in_as_few_passes_as_fit():
    batches = deal([Tree([0] * size) for size in (10, 20, 30, 40, 50, 60, 70, 80)], 2, 100)
    assert [sum(map(len, batch)) for batch in batches] == [90] * 4
