"""Idioms that define something: helpers, closures, generators, recursion and small classes."""

from cruxtune.data_prep.sources.synthesis.rules import GROWTH
from cruxtune.data_prep.sources.synthesis.wide.idioms import ARITHMETIC, Listing

_LISTS = "list<int> list<str> list<char>"
_FLAT = f"str {_LISTS} tuple<*"
_BASE = "if not $x:\n\treturn"

# fmt: off
STEPS: Listing = {
    (_FLAT, "helper"): [
        (2, "def @fn(@e):\n\treturn ?value\n@out = [@fn(@v) for @v in $x]", "@out:list<V>"),
        (2, "def @fn(@e):\n\treturn ?test\n@out = [@v for @v in $x if @fn(@v)]", "@out:list<T>"),
        (0.7, "def @fn(@e):\n\treturn ?test\n@out = list(filter(@fn, $x))", "@out:list<T>"),
        (0.7, "def @fn(@e):\n\treturn ?value\n@out = sorted($x, key=@fn)", "@out:list<T>"),
        (0.8, "@fn = lambda @e: ?value\n@out = list(map(@fn, $x))", "@out:list<V>"),
        (0.5, "def @fn(@e, @flag=False):\n\treturn ?same if @flag else @e\n"
            "@out = [@fn($x[0]), @fn($x[-1], @flag=True)]", "@out:list<T>"),
        (0.4, "def @fn(*@buf):\n\treturn [?value for @e in @buf[1:]]\n@out = @fn(*$x)",
            "@out:list<V>"),
    ],
    ("str", "helper"): [
        (2, "def @fn(@e):\n\tif ?test:\n\t\treturn ?same\n\treturn @e\n"
            "@out = ''.join(map(@fn, $x))", "@out:S"),
    ],
    (_FLAT, "closure"): [
        (0.8, "@count = 0\ndef @fn(@e):\n\tnonlocal @count\n\tif ?test:\n\t\t@count += 1\n"
            "\treturn @count\n@out = [@fn(@v) for @v in $x]", "@out:list<int>"),
        (0.8, "@out = []\ndef @fn(@e):\n\t@out.append(?value)\nfor @v in $x[$few:]:\n\t@fn(@v)",
            "@out:list<V>"),
        (0.5, "def @gn(@n):\n\treturn lambda @v: @v[@n:] + @v[:1]\n@out = @gn($few)($x)", "@out:S"),
        (0.3, "def @fn(@e, @buf=[]):\n\t@buf.append(?value)\n\treturn @buf\n@fn($x[-1])\n"
            "@out = @fn($x[0])", "@out:list<V>"),
        (0.8, "def @fn(@buf):\n\tfor @e in @buf:\n\t\tif ?test:\n\t\t\tyield @e\n"
            "@out = list(@fn($x))", "@out:list<T>"),
        (0.4, "def @fn(@buf):\n\tyield $item\n\tyield from @buf[$few:]\n@out = list(@fn($x))",
            "@out:list<T>"),
        (0.4, "@buf = iter($x)\nnext(@buf)\n@out = [?value for @e in @buf]", "@out:list<V>"),
    ],
    (_FLAT, "recursion"): [
        (0.8, "def @fn(@i):\n\tif @i >= len($x):\n\t\treturn []\n\t@e = $x[@i]\n"
            "\treturn @fn(@i + $few) + [?value]\n@out = @fn(0)", "@out:list<V>"),
    ],
    (_FLAT, "class"): [
        (1, "class @class:\n\tdef __init__(self):\n\t\tself.@field = []\n\tdef add(self, @e):\n"
            "\t\tself.@field.append(?value)\n@self = @class()\nfor @v in $x:\n\t@self.add(@v)\n"
            "@out = @self.@field", "@out:list<V>"),
        (0.8, "class @class:\n\tdef __init__(self, @e):\n\t\tself.@field = ?value\n"
            "@out = [@class(@v).@field for @v in $x]", "@out:list<V>"),
        (0.6, "class @class:\n\t@count = 0\nfor @e in $x:\n\tif ?test:\n\t\t@class.@count += 1\n"
            "@out = @class.@count", "@out:int"),
    ],
    ("int", "helper"): [
        (2, "def @fn(@a, @b):\n\treturn @a if @b == 0 else @fn(@b, @a % @b)\n"
            "@out = @fn($x, $second)", "@out:S"),
        (2, "def @gn(@a):\n\tdef @fn(@b):\n\t\treturn @a + @b * $factor\n\treturn @fn\n"
            "@out = @gn($x)($few)", "@out:S"),
    ],
    ("int", GROWTH): [
        (1, "@grid = {0: $few, 1: 1}\ndef @fn(@n):\n\tif @n not in @grid:\n"
            "\t\t@grid[@n] = @fn(@n - 1) + @fn(@n - 2)\n\treturn @grid[@n]\n@out = @fn($x)",
            "@out:S"),
    ],
}

# Each is a whole function, which calls itself.
RECURSIONS: Listing = {
    ("str", "recursion"): [
        (1, f"{_BASE} ''\n@e = $x[0]\nreturn f($x[1:]…) + ?same", "S"),
        (1, f"{_BASE} $x\n@e = $x[0]\nif ?test:\n\treturn f($x[1:]…)\nreturn @e + f($x[1:]…)", "S"),
        (0.6, "if not $part or $part not in $x:\n\treturn $x\n"
            "return f($x.replace($part, '', 1)…)", "S"),
    ],
    (_LISTS, "recursion"): [
        (1, f"{_BASE} []\n@e = $x[0]\nreturn [?value] + f($x[$few:]…)", "list<V>"),
        (0.7, f"{_BASE} []\n@e, *@tail = $x\nreturn f(@tail…) + ([@e] if ?test else [])", "S"),
    ],
    (_FLAT, "recursion"): [
        (0.8, f"{_BASE} 0\n@e = $x[-1]\nreturn f($x[:-1]…) + (1 if ?test else 0)", "int"),
        (0.6, "if len($x) <= $few:\n\treturn $x\nreturn f($x[1:-1]…)", "S"),
        (0.5, "if len($x) < 2:\n\treturn $x\n@n = len($x) // 2\n"
            "return f($x[@n:]…) + $x[:@n]", "S"),
    ],
    ("list<any>", "recursion"): [
        (1, "@out = []\nfor @e in $x:\n\t@out += f(@e…) if isinstance(@e, list) else [@e]\n"
            "return @out", "S"),
    ],
    ("int", ARITHMETIC): [
        (1, "if $x < 10:\n\treturn $x\nreturn $x % 10 + f($x // 10…)", "S"),
        (1, "if $x == 0:\n\treturn $new\nreturn f($x // $factor…) + str($x % $factor)", "str"),
    ],
    ("int", GROWTH): [
        (2, "if $x <= 1:\n\treturn $few\nreturn $x * f($x - $factor…)", "S"),
        (2, "if $x < 2:\n\treturn $x + $number\nreturn f($x - 1…) + f($x - 2…)", "S"),
        (2, "if $x <= 0:\n\treturn []\nreturn [$x] + f($x - $few…)", "list<int>"),
    ],
}
# fmt: on
