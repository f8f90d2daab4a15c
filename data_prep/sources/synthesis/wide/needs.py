"""Which filters would reject a rule or an idiom, judged from its text."""

import re

from cruxtune.data_prep.sources.synthesis.library import REFERENCE

_SIGNS = {
    "import": REFERENCE,
    "true_division": re.compile(r" /=? "),
    "power": re.compile(r" \*\*=? |\bpow\("),
    "float": re.compile(
        r" /=? |\d\.\d|\bfloat\b(?!\))|\$ratio|\bcomplex\(|math\.(sqrt|pow|log|pi)"
    ),
    "side_effect": re.compile(r"\bprint\("),
}


def needs(*texts: str) -> frozenset[str]:
    """The filters that must be off for code with these forms and kinds in it."""
    text = " ".join(texts)
    return frozenset(name for name, sign in _SIGNS.items() if sign.search(text))
