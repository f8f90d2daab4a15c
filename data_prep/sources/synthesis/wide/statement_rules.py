"""More statements that change their subject, or take it apart into new variables."""

from cruxtune.data_prep.sources.synthesis.rules import Listing

UPDATES: Listing = {
    ("list<*", "grow"): [
        (1.2, "$x.insert($offset, $item)", ""),
        (0.5, "$x.insert(-1, $item)", ""),
        (0.4, "$x.insert(len($x), $item)", ""),
        (0.5, "$x.extend($x)", ""),
        (0.7, "$x.extend($second)", ""),
        (0.6, "$x += $other", ""),
        (0.3, "$x *= $copies", ""),
        (0.5, "$x.append($x[$index])", ""),
        (0.3, "$x.extend(reversed($x[:$few]))", ""),
    ],
    ("list<char> list<str>", "grow"): [(1, "$x.extend($word)", ""), (0.3, "$x += $new", "")],
    ("list<any>", "grow"): [(3, "$x.append($anything)", ""), (1, "$x.append($other)", "")],
    ("list<*", "shrink"): [
        (0.7, "$x.pop($back)", ""),
        (1, "$x.remove($member)", ""),
        (0.4, "del $x[$back]", ""),
        (0.4, "del $x[:$offset]", ""),
        (0.3, "$x[:] = $x[$few:]", ""),
    ],
    ("list<*", "clear"): [
        (0.3, "$x.clear()\n$x.append($item)", ""),
        (0.2, "$x.clear()\n$x.extend($other)", ""),
    ],
    ("dict<*", "clear"): [(0.4, "$x.clear()\n$x[$anykey] = $value", "")],
    ("list<*", "set"): [
        (0.5, "$x[$few:$stop] = $other", ""),
        (0.3, "$x[$index:$index] = [$item]", ""),
        (0.4, "$x[$back] = $x[0]", ""),
        (0.5, "$x[$index], $x[$back] = $x[$back], $x[$index]", ""),
    ],
    ("list<int>", "order"): [
        (0.3, "$x.sort(reverse=$flag)", ""),
        (0.2, "$x.sort(key=lambda @e: @e % $factor)", ""),
        (0.2, "$x.sort(key=str, reverse=True)", ""),
        (0.4, "heapq.heapify($x)", ""),
        (0.2, "bisect.insort($x, $item)", ""),
    ],
    ("list<str> list<pair<*", "order"): [(1, "$x.sort(key=lambda @e: @e[-1], reverse=True)", "")],
    ("set<*", "grow"): [(4, "$x.add($item)", ""), (2, "$x.update($other)", "")],
    ("set<*", "shrink"): [
        (3, "$x.discard($member)", ""),
        (2, "$x.remove($extreme)", ""),
        (1, "$x -= set($other)", ""),
    ],
    ("dict<*", "grow"): [
        (0.6, "$x.update($second)", ""),
        (0.3, "$x |= $other", ""),
        (0.3, "$x.update([($anykey, $value)])", ""),
    ],
    ("dict<str,*", "grow"): [(0.3, "$x.update(key=$value)", "")],
    ("dict<*,any>", "grow"): [(2, "$x.setdefault($anykey)", ""), (2, "$x[$key] = $anything", "")],
    ("dict<*", "shrink"): [(0.5, "$x.pop($anykey, $number)", "")],
    ("str", "attach"): [(1, "$x += $second", ""), (0.5, "$x *= $factor", "")],
    ("tuple<*", "attach"): [(1, "$x += ($item,)", "")],
    ("int", "add"): [(1, "$x += $second", ""), (0.7, "$x -= $amount", "")],
    ("int", "scale"): [(0.7, "$x %= $amount", ""), (0.5, "$x *= $amount", "")],
    ("int", "bits"): [
        (0.5, "$x ^= $mask", ""),
        (0.5, "$x |= $mask", ""),
        (0.5, "$x &= $mask", ""),
        (0.5, "$x >>= $few", ""),
        (0.5, "$x <<= $few", ""),
    ],
    ("float", "scale"): [(1, "$x /= $divisor", ""), (1, "$x *= $ratio", ""), (0.4, "$x **= 2", "")],
}

UNPACKINGS: Listing = {
    ("str list<* tuple<*", "unpack"): [
        (0.3, "@front, @taken = $x[0], $x[-1]", "@front:T @taken:T"),
        (0.2, "*@head, @taken = $x", "*@head:list<T> @taken:T"),
    ],
    ("str", "split"): [
        (0.5, "@head, @mark, @tail = $x.partition($part)", "*@head:S @mark:S @tail:S"),
        (0.3, "@head, *@tail = $x.split($sep)", "@head:S *@tail:list<S>"),
    ],
    ("int", "scale"): [(1, "@a, @b = divmod($x, $amount)", "*@a:S @b:S")],
    ("pair<*", "unpack"): [(1, "@a, @b = $x", "@a:K *@b:T")],
    ("list<int>", "shrink"): [(0.3, "heapq.heapify($x)\n@front = heapq.heappop($x)", "@front:T")],
}
