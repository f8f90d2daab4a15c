"""Expressions and tests on lists, dicts and whatever has a length.

`S`, `K` and `T` are the kinds of the subject, of its keys and of its items.
"""

from cruxtune.data_prep.sources.synthesis.rules import Listing

_SEQUENCES = "str list<*"
_FLAT = "list<int> list<str> list<char>"
_ORDERED = "ordered ranked result"

EXPRESSIONS: Listing = {
    (f"{_SEQUENCES} dict<*", "length"): [(2.5, "len($x)", "int", "n size length count")],
    (_SEQUENCES, "slice"): [
        (1.2, "$x[1:]", "S", "rest tail"),
        (1, "$x[:-1]", "S", "body init front"),
        (0.6, "$x[1:-1]", "S", "inner middle"),
        (1.6, "$x[:$cut]", "S", "head start front"),
        (1.4, "$x[$cut:]", "S", "rest tail"),
        (0.7, "$x[-$cut:]", "S", "tail end last"),
        (0.4, "$x[:-$cut]", "S", "front body"),
        (0.4, "$x[$index:$index + $factor]", "S", "window chunk piece"),
        (0.6, "$x[::$factor]", "S", "picked sample"),
        (0.3, "$x[1::2]", "S", "odds picked"),
    ],
    (_SEQUENCES, "order"): [
        (1.8, "$x[::-1]", "S", "rev backwards flipped"),
        (0.8, "$x[$cut:] + $x[:$cut]", "S", "rotated shifted"),
        (0.3, "$x[-1:] + $x[:-1]", "S", "rotated shifted"),
    ],
    (_SEQUENCES, "cut"): [
        (0.6, "$x[:$index] + $x[$index + 1:]", "S", "rest remaining"),
        (0.3, "$x[:$few] * 2", "S", "doubled"),
        (0.3, "$x[:$x.index($extreme)]", "S", "before head"),
        (0.2, "[$x[@i:@i + $factor] for @i in range(0, len($x), $factor)]", "list<S>", "chunks"),
    ],
    (_SEQUENCES, "item"): [
        (1.2, "$x[0]", "T", "first head"),
        (1.2, "$x[-1]", "T", "last end"),
        (0.8, "$x[$index]", "T", "item picked chosen"),
    ],
    ("list<*", "attach"): [
        (1, "$x + [$item]", "S"),
        (0.6, "[$item] + $x", "S"),
        (1, "$x + $other", "S", "merged combined"),
        (1.5, "$x + $twin", "S", "merged combined"),
        (0.2, "$x * 2", "S", "doubled"),
    ],
    ("list<*", "order"): [
        (1.6, "sorted($x)", "S", _ORDERED),
        (0.7, "sorted($x, reverse=True)", "S", _ORDERED),
        (0.5, "list(reversed($x))", "S", "rev backwards"),
    ],
    (_FLAT, "search"): [
        (1.2, "$x.count($member)", "int", "count n hits"),
        (1.2, "$x.index($extreme)", "int", "pos index idx"),
    ],
    (_FLAT, "convert"): [
        (0.4, "list(dict.fromkeys($x))", "S", "unique distinct"),
        (0.3, "sorted(set($x))", "S", "unique distinct"),
        (0.3, "len(set($x))", "int", "distinct n"),
        (0.45, "dict.fromkeys($x, $number)", "dict<T,int>"),
        (0.3, "dict(enumerate($x))", "dict<int,T>", "by_index table"),
        (0.2, "dict(zip($x, $x[1:]))", "dict<T,T>", "following links"),
        (0.2, "tuple($x)", "any"),
    ],
    ("list<int>", "reduce"): [
        (1.8, "sum($x)", "int", "total s"),
        (1.1, "max($x)", "int", "largest top high best"),
        (1.1, "min($x)", "int", "smallest low least"),
        (0.3, "$x[0] + $x[-1]", "int", "total ends"),
        (0.6, "$glue.join(map(str, $x))", "str"),
    ],
    ("list<str>", "join"): [(7, "$glue.join($x)", "str"), (2, "''.join($x)", "str")],
    ("list<char>", "join"): [(16, "''.join($x)", "str"), (1.5, "$glue.join($x)", "str")],
    ("list<str> list<list<*", "longest"): [
        (0.7, "max($x, key=len)", "T", "longest best"),
        (0.4, "min($x, key=len)", "T", "shortest"),
        (0.7, "sorted($x, key=len)", "S", _ORDERED),
        (0.4, "list(map(len, $x))", "list<int>", "lengths sizes"),
    ],
    ("list<list<*", "flatten"): [(2, "[@v for @e in $x for @v in @e]", "T", "flat merged")],
    ("list<pair<str,int>>", "convert"): [
        (6, "dict($x)", "dict<str,int>"),
        (2, "sorted($x, key=lambda @e: @e[1])", "S", _ORDERED),
    ],
    ("pair<*", "item"): [(1, "$x[0]", "K", "key name"), (1, "$x[1]", "T", "value v")],
    ("dict<*", "view"): [
        (2, "list($x.keys())", "list<K>", "keys names"),
        (2.5, "list($x.values())", "list<T>", "values vals"),
        (1, "list($x.items())", "list<pair<K,T>>"),
        (1, "sorted($x)", "list<K>", "keys names"),
        (0.8, "sorted($x.values())", "list<T>", "values vals"),
        (0.8, "sorted($x.items())", "list<pair<K,T>>"),
        (0.5, "sorted($x, key=$x.get)", "list<K>", "ranked keys order"),
    ],
    ("dict<*", "item"): [
        (2, "$x.get($key, $value)", "T", "value found val"),
        (1, "$x[$key]", "T", "value val current"),
        (0.6, "max($x, key=$x.get)", "K", "best top winner"),
        (0.3, "min($x, key=$x.get)", "K", "lowest worst"),
        (0.4, "$x.get($key)", "any"),
    ],
    ("dict<*", "merge"): [
        (0.5, "{**$x, **$other}", "S", "merged combined"),
        (0.3, "{**$x, $anykey: $value}", "S", "updated"),
        (0.4, "dict(sorted($x.items()))", "S", "ordered"),
        (0.5, "dict.fromkeys($x, $number)", "dict<K,int>"),
    ],
    ("dict<*,int>", "reduce"): [
        (1.2, "sum($x.values())", "int", "total"),
        (0.8, "max($x.values())", "int", "top highest best"),
        (0.4, "min($x.values())", "int", "low lowest"),
    ],
    ("dict<*,int> dict<*,str> dict<*,char>", "invert"): [
        (0.7, "{@v: @k for @k, @v in $x.items()}", "dict<T,K>", "inverse flipped"),
        (0.5, "['{}={}'.format(@k, @v) for @k, @v in $x.items()]", "list<str>", "parts entries"),
    ],
    ("dict<str,*", "format"): [(1.5, "$field.format_map($x)", "str", "text line message")],
}

TESTS: Listing = {
    (f"{_SEQUENCES} dict<*", "length"): [
        (2, "len($x) > $size", "bool"),
        (1.3, "len($x) < $size", "bool"),
        (0.6, "len($x) >= $size", "bool"),
        (0.4, "len($x) <= $size", "bool"),
        (0.5, "len($x) == $size", "bool"),
        (0.35, "len($x) % 2 == 0", "bool"),
        (0.12, "len($x) % 2 == 1", "bool"),
        (1, "not $x", "bool"),
        (0.6, "len($x) > len($twin)", "bool"),
        (0.8, "$x == $twin", "bool"),
    ],
    (_SEQUENCES, "order"): [
        (0.3, "$x == $x[::-1]", "bool"),
        (0.4, "$x[0] == $x[-1]", "bool"),
        (0.3, "$x[0] < $x[-1]", "bool"),
    ],
    ("list<*", "search"): [
        (3, "$member in $x", "bool"),
        (1, "$member not in $x", "bool"),
        (0.3, "$x == sorted($x)", "bool"),
    ],
    (_FLAT, "repeat"): [(0.3, "len(set($x)) == len($x)", "bool")],
    ("dict<*", "search"): [
        (4, "$anykey in $x", "bool"),
        (2, "$anykey not in $x", "bool"),
        (0.6, "$x.get($anykey) is None", "bool"),
        (0.6, "$value in $x.values()", "bool"),
    ],
}
