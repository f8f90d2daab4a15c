"""Idioms with loops over text and containers. A tab stands for one level of indentation."""

from cruxtune.data_prep.sources.synthesis.wide.idioms import ARITHMETIC, Listing

_LISTS = "list<int> list<str> list<char>"
_FLAT = f"str {_LISTS} tuple<*"
_ANY = f"{_FLAT} list<any> list<float>"
_EACH = "for @e in $x:\n\t"

# fmt: off
STEPS: Listing = {
    (f"{_LISTS} list<any>", "mutation"): [
        (2.5, f"{_EACH}if ?test:\n\t\t$x.remove(@e)", ""),
        (1, "for @e in $x[:]:\n\tif ?test:\n\t\t$x.remove(@e)", ""),
        (0.8, "for @i, @e in enumerate($x):\n\tif ?test:\n\t\t$x.pop(@i)", ""),
        (0.8, "for @i in range(len($x) - 1, -1, -1):\n\t@e = $x[@i]\n\tif ?test:\n"
            "\t\tdel $x[@i]", ""),
        (0.8, "for @e in list($x):\n\tif ?test:\n\t\t$x.append(@e)", ""),
        (0.7, "for @i in range(len($x)):\n\t$x.insert(@i, $x[@i])", ""),
        (0.7, "for @i in range(len($x) // 2):\n\t$x.pop(@i)", ""),
        (0.6, "for @i in range(-len($x), 0, 2):\n\t$x.append($x[@i])", ""),
        (0.5, "for _ in $x:\n\t$x.pop()", ""),
        (0.6, "for @i in range(1, len($x)):\n\t$x[@i - 1], $x[@i] = $x[@i], $x[@i - 1]", ""),
        (0.6, "@lo, @hi = 0, len($x) - 1\nwhile @lo < @hi:\n"
            "\t$x[@lo], $x[@hi] = $x[@hi], $x[@lo]\n\t@lo += $few\n\t@hi -= 1", ""),
        (0.8, "@out = $x.copy()\n$x.clear()\n$x.extend(@out[$few:])", ""),
        (0.5, "@out = [$x[:$few]] * 2\n@out[0].append($item)", "@out:list<S>"),
    ],
    ("str", "mutation"): [
        (1.5, f"{_EACH}if ?test:\n\t\t$x = $x.replace(@e, $new)", ""),
        (0.7, f"{_EACH}if ?test:\n\t\t$x = $x[1:]\n\telse:\n\t\tbreak", ""),
        (0.7, "for @i, @e in enumerate($x):\n\tif ?test:\n\t\t$x = $x[:@i] + $x[@i + 1:]", ""),
        (0.5, "@buf = list($x)\n@buf.extend($second)\n@out = ''.join(@buf)", "@out:S"),
        (1, "@buf = list($x)\n@buf.insert($offset, $new)\n$x = ''.join(@buf)", ""),
        (1, "@buf = list($x)\nif $char in @buf:\n\t@buf.remove($char)\n$x = ''.join(@buf)", ""),
        (1, "@buf = list($x)\nfor @i, @e in enumerate(@buf):\n\tif ?test:\n\t\t@buf[@i] = ?same\n"
            "$x = ''.join(@buf)", ""),
        (0.6, "@i = $x.find($char)\nwhile @i != -1:\n\t$x = $x[:@i] + $x[@i + 1:]\n"
            "\t@i = $x.find($char, @i + 1)", ""),
    ],
    ("dict<*", "mutation"): [
        (1.5, "for @k in list($x):\n\tif @k != $key:\n\t\tdel $x[@k]", ""),
        (1, "@out = $x.copy()\n$x.clear()\n@out.update($other)", "@out:S"),
        (1, "@out = dict()\nfor @k in sorted($x, reverse=True):\n\t@out[@k] = $x[@k]", "@out:S"),
        (1.5, "for @k, @v in $second.items():\n\tif @k not in $x:\n\t\t$x[@k] = @v", ""),
    ],
    ("dict<str,*", "mutation"): [(1, "for @k in list($x):\n\t$x[@k + $fill] = $x.pop(@k)", "")],
    (_FLAT, "set"): [
        (1.2, f"@seen = set()\n@out = list()\n{_EACH}if @e not in @seen:\n\t\t@seen.add(@e)\n"
            "\t\t@out.append(@e)", "@out:list<T>"),
        (0.7, f"@seen = set()\n{_EACH}@seen.add(?value)", "@seen:set<V>"),
        (0.5, "@out = sorted({?value for @e in $x})", "@out:list<V>"),
    ],
    (_ANY, "functional"): [
        (1.2, "@out = list(filter(lambda @e: ?test, $x))", "@out:list<T>"),
        (1, "@out = list(map(lambda @e: ?value, $x))", "@out:list<V>"),
        (0.5, "@out = sorted($x, key=lambda @e: ?value)", "@out:list<T>"),
        (0.3, "@out = sorted($x, key=lambda @e: ?value, reverse=True)", "@out:list<T>"),
        (0.3, "@out = min($x, key=lambda @e: ?value)", "@out:T"),
        (0.5, "@out = next((@e for @e in $x if ?test), None)", "@out:any"),
        (0.3, "@out = tuple(?value for @e in $x)", "@out:tuple<V>"),
        (0.3, "@out = [(@e, ?value) for @e in $x]", "@out:list<pair<T,V>>"),
        (0.2, "@out = [@v for @e in $x if (@v := ?value) != @e]", "@out:list<V>"),
        (0.15, "@out = list(itertools.takewhile(lambda @e: ?test, $x))", "@out:list<T>"),
    ],
    (_ANY, "else"): [
        (0.8, "for @i, @e in enumerate($x):\n\tif ?test:\n\t\tbreak\nelse:\n\t@i = -1", "@i:int"),
        (0.6, f"@out = []\n{_EACH}if ?test:\n\t\tbreak\n\t@out.append(@e)\nelse:\n"
            "\t@out.append($item)", "@out:list<T>"),
        (0.5, f"@flag = False\n@out = []\n{_EACH}if @flag:\n\t\t@out.append(@e)\n\t@flag = ?test",
            "@out:list<T>"),
        (0.4, f"@count = 0\n{_EACH}if ?test:\n\t\tpass\n\telse:\n\t\t@count += 1", "@count:int"),
        (0.4, f"@best = @count = 0\n{_EACH}@count = @count + 1 if ?test else 0\n"
            "\t@best = max(@best, @count)", "@best:int"),
        (0.2, f"@out: list = []\n{_EACH}@out.append(?value)", "@out:list<V>"),
    ],
    (_FLAT, "tally"): [
        (0.8, f"@out = {{}}\n{_EACH}if @e in @out:\n\t\t@out[@e] += 1\n\telse:\n\t\t@out[@e] = 1",
            "@out:dict<T,int>"),
        (0.5, f"@count = collections.defaultdict(int)\n{_EACH}@count[@e] += 1\n@out = dict(@count)",
            "@out:dict<T,int>"),
        (0.3, f"@grid = collections.defaultdict(list)\n{_EACH}@grid[?value].append(@e)\n"
            "@out = dict(@grid)", "@out:dict<V,list<T>>"),
        (0.4, "@count = collections.Counter($x)\n@out = [@e for @e in $x if @count[@e] == 1]",
            "@out:list<T>"),
        (0.5, f"@buf = []\n{_EACH}if @buf and @buf[-1] == @e:\n\t\t@buf.pop()\n\telse:\n"
            "\t\t@buf.append(@e)", "@buf:list<T>"),
        (0.5, "@count = 0\nfor @i in range(len($x)):\n\tfor @j in range(@i + 1, len($x)):\n"
            "\t\tif $x[@i] > $x[@j]:\n\t\t\t@count += 1", "@count:int"),
        (0.6, "@out = []\nfor @a, @b in zip($x, $second):\n\tif @a != @b:\n\t\t@out.append(@b)",
            "@out:list<T>"),
        (0.3, "@buf = collections.deque($x)\n@buf.rotate($few)\n@out = list(@buf)", "@out:list<T>"),
        (0.3, "@buf = collections.deque($x)\n@buf.append(@buf.popleft())\n@buf.appendleft($item)\n"
            "@out = list(@buf)", "@out:list<T>"),
        (0.2, f"@buf = collections.deque()\n{_EACH}@buf.append(@e)\n\tif len(@buf) > $few:\n"
            "\t\t@buf.popleft()\n@out = list(@buf)", "@out:list<T>"),
    ],
    ("list<int>", "order"): [
        (0.7, "for @i in range(len($x) - 1):\n\tif $x[@i] > $x[@i + 1]:\n"
            "\t\t$x[@i], $x[@i + 1] = $x[@i + 1], $x[@i]", ""),
        (0.7, f"@best = float('-inf')\n@out = []\n{_EACH}if @e > @best:\n\t\t@best = @e\n"
            "\t\t@out.append(@e)", "@out:S"),
        (0.8, f"@buf = []\n{_EACH}heapq.heappush(@buf, @e)\n"
            "@out = [heapq.heappop(@buf) for _ in range($factor)]", "@out:S"),
        (0.5, "$x.sort()\n@lo, @hi = 0, len($x)\nwhile @lo < @hi:\n\t@i = (@lo + @hi) // 2\n"
            "\tif $x[@i] < $member:\n\t\t@lo = @i + 1\n\telse:\n\t\t@hi = @i", "@lo:int"),
    ],
    ("list<int> tuple<int>", ARITHMETIC): [
        (1, f"@acc = 0\n@out = []\n{_EACH}@acc += @e\n\t@out.append(@acc)", "@out:list<int>"),
        (0.8, f"@acc = 1\n{_EACH}if ?test:\n\t\t@acc *= @e", "@acc:int"),
        (0.6, f"@acc = 0\n{_EACH}@acc ^= @e", "@acc:int"),
        (0.3, f"@acc = 0\n{_EACH}@acc |= ?same", "@acc:int"),
        (0.6, "@acc = 0\nfor @i, @e in enumerate($x):\n\t@acc += @i * @e", "@acc:int"),
        (0.6, f"@best = @acc = 0\n{_EACH}@acc = max(@e, @acc + @e)\n\t@best = max(@best, @acc)",
            "@best:int"),
        (0.7, "@out = [$x[@i + 1] - $x[@i] for @i in range(len($x) - 1)]", "@out:list<int>"),
        (0.4, f"@acc = 0\n{_EACH}@acc += @e\n@acc /= $divisor", "@acc:float"),
    ],
    ("str list<str> list<any>", "exception"): [
        (1, f"@out = []\n{_EACH}try:\n\t\t@out.append(int(@e))\n"
            "\texcept (TypeError, ValueError):\n\t\tcontinue", "@out:list<int>"),
    ],
    ("list<any>", "type"): [
        (3, f"@acc = 0\n{_EACH}if isinstance(@e, int):\n\t\t@acc += @e\n"
            "\telif isinstance(@e, (str, list)):\n\t\t@acc += len(@e)", "@acc:int"),
        (3, "@out = [@e for @e in $x if isinstance(@e, str)]", "@out:list<str>"),
        (3, "@out = [@e for @e in $x if type(@e) is int]", "@out:list<int>"),
        (2, f"@out = []\n{_EACH}if isinstance(@e, list):\n\t\t@out.extend(@e)\n\telse:\n"
            "\t\t@out.append(@e)", "@out:S"),
    ],
}

ENDINGS: Listing = {
    (_ANY, "search"): [
        (1, f"{_EACH}if ?test:\n\t\treturn @e\nelse:\n\treturn $anything", "T"),
        (0.7, f"{_EACH}if ?test:\n\t\tbreak\nelse:\n\treturn $x\nreturn $x[$x.index(@e):]", "S"),
        (0.8, "try:\n\treturn $x.index($member)\nexcept ValueError:\n\treturn -1", "int"),
        (0.8, "try:\n\treturn $x[$offset]\nexcept IndexError:\n\treturn $anything", "T"),
    ],
    (_FLAT, "search"): [
        (0.7, f"@seen = set()\n{_EACH}if @e in @seen:\n\t\treturn @e\n\t@seen.add(@e)", "T"),
    ],
    ("str", "pattern"): [
        (1, "@m = re.search($pattern, $x)\nif @m:\n\treturn @m.group()\nreturn $label", "S"),
        (0.4, "@m = re.search($pattern, $x)\nreturn @m.group(0) if @m else None", "S"),
        (0.5, "@m = re.search($pattern, $x)\nif @m is None:\n\treturn -1\n"
            "return @m.start(), @m.end()", "any"),
    ],
    ("dict<*", "search"): [
        (1, "try:\n\treturn $x[$anykey]\nexcept KeyError:\n\treturn $value", "T"),
        (1, "return $x.pop($anykey, $anything), $x", "any"),
        (0.7, "return $x.popitem()", "any"),
        (0.7, "return $x.setdefault($anykey, $value)", "T"),
    ],
    ("list<*", "mutation"): [
        (0.7, "return $x.pop($back)", "T"),
        (0.4, "return $x.pop(), $x", "any"),
    ],
}
# fmt: on
