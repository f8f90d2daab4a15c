"""Expressions and tests that use the standard library. Their imports are added at the end."""

from cruxtune.data_prep.sources.synthesis.rules import GROWTH, Listing

_FLAT = "str list<int> list<str> list<char>"

EXPRESSIONS: Listing = {
    ("str", "pattern"): [
        (1, "re.sub($pattern, $fill, $x)", "S"),
        (0.5, "re.sub($pattern, '', $x)", "S", "cleaned"),
        (0.15, "re.sub($pattern, $fill, $x, count=1)", "S"),
        (1, "re.findall($pattern, $x)", "list<str>", "found matches"),
        (0.4, "re.split($pattern, $x)", "list<str>", "parts"),
        (0.2, "re.compile($pattern).sub($fill, $x)", "S"),
        (0.15, "re.compile($pattern).findall($x)", "list<str>", "found"),
        (0.2, "[@m.start() for @m in re.finditer($pattern, $x)]", "list<int>", "starts"),
        (0.15, "[@m.end() for @m in re.finditer($pattern, $x)]", "list<int>", "ends"),
    ],
    ("str", "strip"): [(0.15, "$x.strip(string.punctuation + string.digits)", "S")],
    (_FLAT, "tally"): [
        (0.5, "dict(collections.Counter($x))", "dict<T,int>", "counts freq"),
        (0.3, "collections.Counter($x).most_common($few)", "list<pair<T,int>>", "top"),
        (0.1, "collections.Counter($x).most_common()", "list<pair<T,int>>", "ranked"),
        (0.1, "list(collections.OrderedDict.fromkeys($x))", "list<T>", "unique"),
        (0.2, "[@k for @k, _ in itertools.groupby($x)]", "list<T>"),
        (0.2, "[len(list(@v)) for _, @v in itertools.groupby($x)]", "list<int>", "runs"),
        (0.1, "list(itertools.zip_longest($x, $other))", "list<any>"),
    ],
    (_FLAT, GROWTH): [
        (0.25, "list(itertools.combinations($x, 2))", "list<pair<T,T>>", "pairs"),
        (0.1, "list(itertools.product($x[:2], $other))", "list<pair<T,T>>", "pairs"),
    ],
    (_FLAT, "arrange"): [
        (0.15, "list(itertools.combinations($x[:3], 2))", "list<pair<T,T>>", "pairs"),
        (0.15, "list(itertools.permutations($x[:2]))", "list<tuple<T>>", "orders"),
        (0.1, "list(itertools.permutations($x[-3:], 2))", "list<pair<T,T>>", "pairs"),
        (0.1, "list(itertools.combinations_with_replacement($x[:2], 2))", "list<pair<T,T>>"),
    ],
    ("list<int>", "fold"): [
        (0.4, "list(itertools.accumulate($x))", "S", "sums"),
        (0.3, "functools.reduce(lambda @a, @b: @a * @b, $x)", "int", "product"),
        (0.15, "functools.reduce(lambda @a, @b: @b - @a, $x, $number)", "int"),
        (0.15, "functools.reduce(operator.xor, $x)", "int"),
        (0.15, "math.prod($x)", "int", "product"),
        (0.3, "heapq.nlargest($few, $x)", "S", "top"),
        (0.3, "heapq.nsmallest($few, $x)", "S", "bottom"),
        (0.15, "list(heapq.merge(sorted($x), sorted($other)))", "S", "merged"),
        (0.2, "bisect.bisect_left(sorted($x), $member)", "int", "pos"),
        (0.15, "bisect.bisect_right(sorted($x), $member)", "int", "pos"),
        (0.1, "statistics.median_low($x)", "int", "middle"),
        (0.1, "list(itertools.chain($x, $other))", "S"),
    ],
    ("list<list<*", "flatten"): [
        (0.8, "list(itertools.chain.from_iterable($x))", "T", "flat"),
        (0.4, "list(itertools.chain(*$x))", "T", "flat"),
    ],
    ("list<pair<*", "order"): [(1.5, "sorted($x, key=operator.itemgetter(1))", "S")],
    ("dict<*", "view"): [
        (0.3, "sorted($x.items(), key=operator.itemgetter(1))", "list<pair<K,T>>"),
        (0.2, "json.dumps($x)", "str"),
    ],
    ("int", "root"): [
        (0.5, "int(math.sqrt($x))", "S", "root"),
        (0.3, "round(math.sqrt($x), 1)", "float", "root"),
        (0.15, "math.isqrt($x)", "S", "root"),
        (0.35, "math.gcd($x, $amount)", "S", "common"),
        (0.3, "math.pow($x, 2)", "float"),
        (0.2, "int(math.log2($x))", "S"),
        (0.12, "int(math.log10($x))", "S"),
        (0.12, "round(math.log($x, 2))", "S"),
        (0.1, "round(math.pi * $x)", "S"),
    ],
    ("int", GROWTH): [(0.5, "math.factorial($x)", "S"), (0.15, "math.comb($x, 2)", "S")],
    ("int", "divide"): [
        (0.35, "math.ceil($x / $amount)", "S"),
        (0.3, "math.floor($x / $amount)", "S"),
    ],
    ("float", "convert"): [(1, "math.floor($x)", "int"), (1, "math.ceil($x)", "int")],
}

TESTS: Listing = {
    ("str", "pattern"): [
        (0.8, "bool(re.search($pattern, $x))", "bool"),
        (0.5, "re.search($pattern, $x) is None", "bool"),
        (0.5, "re.match($pattern, $x) is not None", "bool"),
        (0.3, "bool(re.compile($pattern).search($x))", "bool"),
        (0.2, "bool(re.compile($pattern).match($x))", "bool"),
        (0.2, "bool(re.fullmatch($pattern, $x))", "bool"),
    ],
    ("char", "member"): [
        (0.3, "$x in string.ascii_lowercase", "bool"),
        (0.3, "$x in string.punctuation", "bool"),
    ],
    (_FLAT, "tally"): [(0.2, "max(collections.Counter($x).values()) > 1", "bool")],
}
