"""More expressions and tests on lists and dicts, and those on tuples, sets and mixed values.

No rule shows the order of a set, unless it holds integers, whose order no hash seed changes.
"""

from cruxtune.data_prep.sources.synthesis.rules import Listing

_SEQUENCES = "str list<* tuple<*"
_FLAT = "list<int> list<str> list<char> tuple<*"

EXPRESSIONS: Listing = {
    (_SEQUENCES, "slice"): [
        (0.6, "$x[$offset:]", "S", "rest"),
        (0.6, "$x[:$offset]", "S", "head"),
        (0.6, "$x[$few:$stop]", "S", "piece"),
        (0.2, "$x[$offset:$back]", "S", "piece"),
        (0.3, "$x[::$stride]", "S"),
        (0.2, "$x[$index::-1]", "S"),
        (0.15, "$x[$few:$stop:2]", "S"),
        (0.3, "$x[:len($x) // 2]", "S", "half left"),
        (0.3, "$x[len($x) // 2:]", "S", "half right"),
    ],
    (_SEQUENCES, "item"): [
        (0.4, "$x[$back]", "T"),
        (0.3, "$x[1]", "T", "second"),
        (0.2, "$x[$amount % len($x)]", "T"),
        (0.1, "next(iter($x))", "T", "first"),
    ],
    (_SEQUENCES, "pair"): [
        (0.25, "list(enumerate($x))", "list<pair<int,T>>"),
        (0.15, "list(enumerate($x, start=1))", "list<pair<int,T>>"),
        (0.1, "list(enumerate($x, $few))", "list<pair<int,T>>"),
        (0.3, "list(zip($x, $second))", "list<pair<T,T>>"),
        (0.15, "list(zip($x, $second, $third))", "list<any>"),
        (0.2, "($x[0], $x[-1])", "pair<T,T>"),
        (0.15, "{$word: $x}", "dict<str,S>"),
    ],
    ("list<*", "attach"): [
        (0.8, "$x + $second", "S", "merged"),
        (0.3, "$x * $copies", "S"),
        (0.3, "[*$x, $item]", "S"),
        (0.4, "$x[:$index] + [$item] + $x[$index:]", "S"),
    ],
    (_FLAT, "convert"): [
        (0.7, "set($x)", "set<T>"),
        (0.1, "set(frozenset($x) - {$member})", "set<T>"),
        (0.4, "tuple($x)", "tuple<T>"),
        (0.15, "str($x)", "str"),
        (0.3, "dict(zip($x, $second))", "dict<T,T>"),
        (0.3, "dict.fromkeys($x)", "dict<T,any>"),
        (0.3, "sorted(set($x) & set($second))", "list<T>", "common"),
        (0.2, "sorted(set($x) - set($other))", "list<T>"),
        (0.3, "list(filter(lambda @e: @e != $member, $x))", "list<T>"),
        (0.2, "max($x, key=$x.count)", "T", "commonest"),
    ],
    (_FLAT, "search"): [
        (0.4, "$x.index($member)", "int", "pos index"),
        (0.2, "$x.index($extreme, 1)", "int", "pos index"),
    ],
    ("list<int>", "convert"): [
        (0.3, "list(set($x))", "S", "unique"),
        (0.4, "list(map(str, $x))", "list<str>"),
        (0.2, "list(map(abs, $x))", "S"),
        (0.3, "list(map(lambda @a, @b: @a + @b, $x, $second))", "S", "sums"),
        (0.15, "list(map(max, $x, $second))", "S"),
        (0.2, "sorted($x, key=abs, reverse=True)", "S"),
        (0.2, "sorted($x, reverse=$flag)", "S"),
    ],
    ("list<int> list<any> list<str>", "filter"): [(0.3, "list(filter(None, $x))", "S")],
    ("list<int> tuple<int>", "reduce"): [
        (0.4, "max($x) - min($x)", "int", "spread"),
        (0.2, "sum($x, $amount)", "int", "total"),
        (0.2, "max($x[1:], default=0)", "int"),
        (0.2, "min($x[$few:], default=-1)", "int"),
        (0.2, "sorted($x)[len($x) // 2]", "int", "median"),
        (0.2, "sum($x) // len($x)", "int", "mean"),
    ],
    ("list<str>", "order"): [
        (0.4, "sorted($x, key=len, reverse=True)", "S"),
        (0.3, "sorted($x, key=str.lower)", "S"),
        (0.3, "list(map(str.upper, $x))", "S"),
        (0.3, "list(map(int, $x))", "list<int>"),
        (0.3, "max($x)", "T"),
    ],
    ("list<list<int>>", "matrix"): [
        (1, "[list(@e) for @e in zip(*$x)]", "S", "columns"),
        (0.7, "list(zip(*$x))", "list<tuple<int>>", "columns"),
        (1, "list(map(sum, $x))", "T", "sums"),
        (0.6, "sum($x, [])", "T", "flat"),
        (0.6, "[$x[@i][@i] for @i in range(len($x))]", "T", "diagonal"),
        (0.5, "max($x, key=sum)", "T"),
    ],
    ("list<pair<*", "order"): [
        (1.5, "sorted($x, key=lambda @e: @e[1], reverse=True)", "S"),
        (1, "max($x, key=lambda @e: @e[1])", "T"),
        (0.7, "list(zip(*$x))", "list<any>"),
    ],
    ("list<pair<int,int>>", "convert"): [(2, "dict($x)", "dict<int,int>")],
    ("list<dict<*", "merge"): [(3, "{@k: @v for @e in $x for @k, @v in @e.items()}", "T")],
    ("tuple<*", "convert"): [
        (3, "list($x)", "list<T>"),
        (1.5, "len($x)", "int"),
        (1.5, "$x + ($item,)", "S"),
        (1, "$x + $second", "S"),
        (1, "$x[::-1]", "S"),
        (1, "tuple(sorted($x))", "S"),
        (1, "$x.count($member)", "int"),
        (1, "max($x)", "T"),
    ],
    ("tuple<str> tuple<char>", "join"): [(4, "''.join($x)", "str"), (2, "$glue.join($x)", "str")],
    ("set<*", "view"): [(5, "sorted($x)", "list<T>"), (3, "len($x)", "int"), (1, "min($x)", "T")],
    ("set<int>", "view"): [(1, "sum($x)", "int"), (1, "list($x)", "list<int>")],
    ("set<*", "merge"): [
        (1, "$x & set($other)", "S", "common"),
        (1, "$x | set($other)", "S"),
        (1, "$x - set($other)", "S"),
        (0.6, "$x ^ set($other)", "S"),
        (1, "$x.intersection($other)", "S", "common"),
        (1, "$x.union($other)", "S"),
        (0.8, "$x.difference($other)", "S"),
        (0.5, "$x.symmetric_difference($other)", "S"),
    ],
    ("dict<*", "view"): [
        (0.8, "list($x)", "list<K>", "keys"),
        (0.3, "tuple($x.items())", "any"),
        (0.3, "list(reversed($x))", "list<K>", "keys"),
        (0.3, "sorted($x.keys(), reverse=True)", "list<K>"),
        (0.5, "sorted($x.items(), key=lambda @e: @e[1], reverse=True)", "list<pair<K,T>>"),
        (0.2, "str($x)", "str"),
    ],
    ("dict<*", "item"): [
        (0.5, "$x.get($anykey, $anything)", "any"),
        (0.3, "next(iter($x))", "K", "first"),
        (0.3, "max($x.keys())", "K"),
    ],
    ("dict<*", "merge"): [
        (0.4, "$x | $second", "S", "merged"),
        (0.3, "dict.fromkeys($x.keys())", "dict<K,any>"),
        (0.2, "$x.fromkeys($x, $anything)", "dict<K,any>"),
    ],
    ("dict<str,*", "merge"): [(0.2, "dict($x, **$other)", "S"), (0.3, "$glue.join($x)", "str")],
    ("any", "convert"): [
        (2, "str($x)", "str"),
        (1, "type($x).__name__", "str"),
        (0.5, "repr($x)", "str"),
        (0.5, "[$x] * $few", "list<any>"),
        (0.7, "$x or $anything", "S"),
    ],
}

TESTS: Listing = {
    ("any", "type"): [
        (3, "isinstance($x, int)", "bool"),
        (3, "isinstance($x, str)", "bool"),
        (1, "isinstance($x, list)", "bool"),
        (1, "isinstance($x, (int, float))", "bool"),
        (1, "type($x) == int", "bool"),
        (0.7, "type($x) is str", "bool"),
        (1, "$x is None", "bool"),
        (1.5, "$x is not None", "bool"),
        (0.5, "bool($x)", "bool"),
    ],
    ("str list<* dict<* tuple<* set<*", "length"): [
        (0.5, "len($x) == 0", "bool"),
        (0.4, "len($x) > 0", "bool"),
        (0.3, "len($x) != $size", "bool"),
        (0.3, "len($x) == len($second)", "bool"),
        (0.3, "$x != $second", "bool"),
        (0.2, "bool($x)", "bool"),
    ],
    ("list<int> list<any>", "truth"): [(0.4, "all($x)", "bool"), (0.2, "any($x[:2])", "bool")],
    ("tuple<* set<*", "search"): [(4, "$member in $x", "bool"), (1, "$item not in $x", "bool")],
    ("set<*", "subset"): [
        (1, "$x.issubset($second)", "bool"),
        (1, "$x.issuperset($other)", "bool"),
        (1, "$x.isdisjoint($second)", "bool"),
    ],
    (_FLAT, "subset"): [(0.3, "set($other).issubset($x)", "bool")],
    ("pair<*", "order"): [(1, "$x[0] < $x[1]", "bool")],
    ("dict<*", "search"): [
        (0.6, "$x.get($anykey) is not None", "bool"),
        (0.5, "$anykey in $x.keys()", "bool"),
    ],
}
