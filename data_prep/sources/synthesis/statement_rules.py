"""Statements that change their subject, or take it apart into new variables."""

from cruxtune.data_prep.sources.synthesis.rules import Listing

_FLAT = "list<int> list<str> list<char>"

UPDATES: Listing = {
    ("list<*", "grow"): [
        (4, "$x.append($item)", ""),
        (3, "$x.insert($index, $item)", ""),
        (1, "$x.insert(0, $item)", ""),
        (2, "$x.extend($other)", ""),
        (1.5, "$x.extend($twin)", ""),
        (0.6, "$x.extend($x[:$few])", ""),
        (0.4, "$x += [$item] * $few", ""),
    ],
    ("list<int>", "grow"): [
        (0.6, "$x.append(len($x))", ""),
        (0.5, "$x.append(sum($x))", ""),
        (0.4, "$x.append($x.count($member))", ""),
    ],
    ("list<*", "shrink"): [
        (2, "$x.pop()", ""),
        (1, "$x.pop(0)", ""),
        (1.5, "$x.pop($index)", ""),
        (2.5, "$x.remove($extreme)", ""),
        (0.7, "del $x[$index]", ""),
        (0.4, "del $x[$cut:]", ""),
        (0.2, "del $x[::2]", ""),
    ],
    ("list<*", "order"): [
        (2.5, "$x.sort()", ""),
        (1, "$x.sort(reverse=True)", ""),
        (3, "$x.reverse()", ""),
        (0.6, "$x.append($x.pop(0))", ""),
        (0.6, "$x.insert($index, $x.pop())", ""),
        (0.6, "$x[0], $x[-1] = $x[-1], $x[0]", ""),
        (0.3, "$x[:$cut] = reversed($x[:$cut])", ""),
    ],
    ("list<str> list<list<*", "order"): [(1, "$x.sort(key=len)", "")],
    ("list<int>", "order"): [(0.3, "$x.sort(key=abs)", "")],
    ("list<*", "set"): [(1.5, "$x[$index] = $item", ""), (0.4, "$x[-1] = $item", "")],
    ("list<int>", "set"): [(0.7, "$x[$index] += $few", ""), (0.4, "$x[-1] *= $factor", "")],
    ("list<str> list<char>", "set"): [(0.8, "$x[$index] = $x[$index].upper()", "")],
    ("list<list<int>>", "set"): [(1.5, "$x[$index].append($number)", "")],
    ("list<list<*", "set"): [
        (1, "$x[0].extend($x.pop())", ""),
        (0.7, "$x[$index].clear()", ""),
        (0.7, "$x[-1].reverse()", ""),
    ],
    ("dict<*", "grow"): [
        (3, "$x[$anykey] = $value", ""),
        (2.5, "$x.update($other)", ""),
        (1, "$x.update({$anykey: $value})", ""),
        (2.5, "$x.setdefault($anykey, $value)", ""),
    ],
    ("dict<*,int>", "set"): [
        (1.2, "$x[$anykey] = $x.get($anykey, 0) + $few", ""),
        (0.8, "$x[$key] += $few", ""),
        (0.5, "$x[$anykey] = len($x)", ""),
    ],
    ("dict<*,list<int>>", "set"): [
        (3, "$x.setdefault($anykey, []).append($number)", ""),
        (1, "$x[$key].clear()", ""),
    ],
    ("dict<*", "shrink"): [
        (2, "$x.pop($key, None)", ""),
        (1, "$x.pop($key)", ""),
        (1.2, "del $x[$key]", ""),
        (2, "$x.popitem()", ""),
        (0.7, "$x[$anykey] = $x.pop($key)", ""),
    ],
    ("str", "attach"): [
        (3, "$x += $new", ""),
        (1, "$x += $fill * $few", ""),
        (1, "$x += $x[0]", ""),
    ],
    ("int", "add"): [(2, "$x += $few", ""), (1, "$x -= $few", ""), (1, "$x += $twin", "")],
    ("int", "scale"): [(1, "$x *= $factor", ""), (0.7, "$x //= $factor", "")],
}

# Each of these ends for any subject, provided that no operand is empty or zero.
WHILE_LOOPS: Listing = {
    ("str", "replace"): [
        (1, "while $part in $x:\n    $x = $x.replace($part, '', 1)", ""),
        (0.5, "while $char * 2 in $x:\n    $x = $x.replace($char * 2, $char)", ""),
        (0.6, "while $sep in $x:\n    $x = $x[$x.index($sep) + 1:]", ""),
        (0.6, "while $x.count($char) > 1:\n    $x = $x[:$x.rindex($char)]", ""),
    ],
    ("str", "affix"): [
        (0.8, "while $x.startswith($prefix):\n    $x = $x[len($prefix):]", ""),
        (0.8, "while $x.endswith($suffix):\n    $x = $x.removesuffix($suffix)", ""),
    ],
    ("str", "pad"): [
        (0.8, "while len($x) < $width:\n    $x += $fill", ""),
        (0.6, "while len($x) < $width:\n    $x = $fill + $x + $fill", ""),
        (0.4, "while len($x) % $factor != 0:\n    $x = $fill + $x", ""),
    ],
    ("str list<*", "slice"): [
        (0.6, "while len($x) > $size:\n    $x = $x[1:-1]", ""),
        (0.4, "while len($x) > $size:\n    $x = $x[$few:]", ""),
    ],
    ("list<*", "shrink"): [
        (1.5, "while $member in $x:\n    $x.remove($member)", ""),
        (0.7, "while len($x) > $size:\n    $x.pop()", ""),
        (0.6, "while len($x) > $size:\n    $x.pop(0)", ""),
        (0.5, "while len($x) > $size:\n    $x.remove(max($x))", ""),
        (0.5, "while len($x) > 1 and $x[0] < $x[-1]:\n    $x.pop(0)", ""),
    ],
    ("list<*", "grow"): [
        (1, "while len($x) < $width:\n    $x.append($item)", ""),
        (0.5, "while len($x) < $width:\n    $x.insert(0, $x[-1])", ""),
    ],
    ("dict<*", "shrink"): [
        (1, "while len($x) > $size:\n    $x.popitem()", ""),
        (0.5, "while len($x) > $size:\n    del $x[min($x)]", ""),
    ],
    ("int", "scale"): [
        (1, "while $x > 0 and $x % $factor == 0:\n    $x //= $factor", ""),
        (1, "while $x > 9:\n    $x //= $factor", ""),
    ],
}

# The result lists the variables defined, with their kinds. A `*` marks the one to work on next.
UNPACKINGS: Listing = {
    ("str", "split"): [
        (1, "@head, _, @tail = $x.partition($sep)", "*@head:S @tail:S"),
        (0.8, "@head, _, @tail = $x.rpartition($sep)", "@head:S *@tail:S"),
        (0.3, "@head, @mark, @tail = $x.partition($char)", "@head:S @mark:S *@tail:S"),
        (0.3, "@head, @mark, @tail = $x.rpartition($char)", "*@head:S @mark:S @tail:S"),
        (0.6, "@head, @tail = $x.split($sep, 1)", "*@head:S @tail:S"),
        (0.5, "@head, @tail = $x.rsplit($sep, 1)", "@head:S *@tail:S"),
    ],
    ("str list<*", "slice"): [
        (0.8, "@head, @tail = $x[:$cut], $x[$cut:]", "*@head:S @tail:S"),
        (0.8, "@head = $x[:$cut]\n@tail = $x[$cut:]", "@head:S *@tail:S"),
    ],
    ("str", "replace"): [
        (0.4, "@map = str.maketrans($char, $fill)\n$x = $x.translate(@map)", ""),
        (0.3, "@map = $x.maketrans($other, $other.upper())\n$x = $x.translate(@map)", ""),
    ],
    ("list<*", "shrink"): [
        (1.5, "@taken = $x.pop()", "@taken:T"),
        (1, "@front = $x.pop(0)", "@front:T"),
        (0.7, "@taken = $x.pop($index)", "@taken:T"),
    ],
    (_FLAT, "unpack"): [(0.4, "@front, *@tail = $x", "@front:T *@tail:S")],
    ("dict<*", "shrink"): [
        (1.5, "@k, @v = $x.popitem()", "@k:K @v:T"),
        (1.5, "@v = $x.pop($key, $value)", "@v:T"),
        (0.8, "@v = $x.setdefault($anykey, $value)", "@v:T"),
    ],
}

# The kinds of subject, the operand's role, a line that fails if the operand is missing, and how.
RISKS = (
    ("list<*", "member", "{x}.remove({operand})", "ValueError"),
    ("list<* str", "member", "{x} = {x}[{x}.index({operand}):]", "ValueError"),
    ("str", "part", "{x} = {x}[:{x}.rindex({operand})]", "ValueError"),
    ("dict<*", "anykey", "del {x}[{operand}]", "KeyError"),
)
