"""Idioms that loop over an integer from 0 to 999: its digits, bits, divisors and sequences."""

from cruxtune.data_prep.sources.synthesis.rules import GROWTH
from cruxtune.data_prep.sources.synthesis.wide.idioms import ARITHMETIC, Listing

# fmt: off
STEPS: Listing = {
    ("int", "bits"): [
        (1.5, "@count = 0\nwhile $x > 0:\n\t@count += $x & 1\n\t$x >>= 1", "@count:int"),
        (1, "@out = ''\nwhile $x > 0:\n\t@out = str($x % $factor) + @out\n\t$x //= $factor",
            "@out:str"),
        (0.8, "@acc = 1\nwhile @acc < $x:\n\t@acc <<= 1", "@acc:int"),
    ],
    ("int", ARITHMETIC): [
        (1.2, "@acc = 0\nwhile $x > 0:\n\t@acc += $x % 10\n\t$x //= 10", "@acc:int"),
        (0.7, "@acc = 0\nwhile $x > 0:\n\t$x, @c = divmod($x, 10)\n\t@acc = @acc * 10 + @c",
            "@acc:int"),
        (1, "@b = $second\nwhile @b:\n\t$x, @b = @b, $x % @b", ""),
        (1, "@out = [@i for @i in range(1, $x + 1) if $x % @i == 0]", "@out:list<int>"),
        (0.8, "@out = []\n@i = 2\nwhile $x > 1:\n\tif $x % @i == 0:\n\t\t@out.append(@i)\n"
            "\t\t$x //= @i\n\telse:\n\t\t@i += 1", "@out:list<int>"),
        (0.6, "@count = 0\nwhile True:\n\t$x -= $amount\n\tif $x < 0:\n\t\tbreak\n\t@count += 1",
            "@count:int"),
        (0.5, "@i = 0\nwhile @i * @i <= $x:\n\t@i += 1\nelse:\n\t@i -= 1", "@i:int"),
        (0.5, "for _ in range($few):\n\t$x = $x // 2 if $x % 2 == 0 else 3 * $x + 1", ""),
    ],
    ("int", GROWTH): [
        (2, "@a, @b = $number, 1\nfor _ in range($x):\n\t@a, @b = @b, @a + @b", "@a:int"),
        (1.5, "@grid = [1] * ($x + 2)\nfor @i in range(2, $x + 2):\n"
            "\t@grid[@i] = @grid[@i - 1] + @grid[@i - 2] * $few", "@grid:list<int>"),
        (1.5, "@acc = 1\nfor @i in range(1, $x):\n\t@acc = @acc * @i % $amount + 1", "@acc:int"),
        (1.5, "@acc = 0\nfor @i in range($x + 1):\n\t@acc += @i ** $factor", "@acc:int"),
        (1, "@out = [[@i * @j for @j in range($factor)] for @i in range($x % 4 + 1)]",
            "@out:list<list<int>>"),
    ],
}

ENDINGS: Listing = {
    ("int", ARITHMETIC): [
        (1, "for @i in range(2, int($x ** 0.5) + 1):\n\tif $x % @i == 0:\n\t\treturn False\n"
            "return $x > 1", "bool"),
        (1, "for @i in range(2, $x):\n\tif $x % @i == 0:\n\t\treturn @i\nelse:\n\treturn $x", "S"),
        (1, "try:\n\treturn $amount // ($x % $factor)\nexcept ZeroDivisionError:\n\treturn $number",
            "S"),
    ],
}
# fmt: on
