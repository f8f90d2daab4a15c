"""The words that inputs are made of, and the names that variables take.

Choices of name are a space-separated string, in which a name repeats to come up more often.
"""

from functools import cache

from cruxtune.data_prep.sources.synthesis.kinds import Kind, matches


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


WORDS = _words("""
    a an the and or not is are was be to of in on at by for with from as if so up no yes we you it
    he she my our all any one two three four five six ten first last next new old big small long
    short hot cold warm fast slow good bad high low open shut left right top end red green blue
    black white pink gold grey cat dog fox owl bee ant cow hen pig bear wolf lion tiger mouse
    horse sheep goose otter panda zebra rabbit parrot apple pear plum lime lemon mango melon
    banana cherry grape peach olive bread rice soup milk tea coffee sugar salt pepper butter
    cheese cookie sun moon star sky rain snow wind cloud storm river lake sea hill tree leaf
    root seed grass stone sand fire water earth forest island book page note word line letter
    title story song game card ball coin key door room wall floor roof table chair lamp clock
    window garden street city town road bridge train bus car boat ship bike ticket day week
    year time noon night today spring summer winter hello world thanks please sorry welcome
    run walk jump swim read write look see go come take give keep find make play sing stop
    start wait send load save copy move push pull call test check build code data file list
    item name user admin guest login error debug info value index count total level score size
    input output python script server client cache queue stack token string number alpha beta
    gamma delta foo bar baz spam eggs abc xyz happy quiet little yellow purple simple random
    school office market people family friend doctor music paper pencil bottle mirror rocket
    planet dragon castle pirate puzzle radar refer kayak mississippi balloon address success
""")
PEOPLE = _words("""
    Ada Alan Alice Amir Ana Ben Bob Carla Chen Dan Dora Eli Emma Eva Finn Grace Hana Hugo Ivan
    Jack Jo Kai Kim Lena Leo Liam Lucy Max Maya Mei Mia Nina Noah Omar Otto Paul Priya Raj Rosa
    Sam Sara Tom Uma Vera Will Yuki Zoe Smith Lee Garcia Novak Khan Brown Silva Tanaka
""")
FOREIGN = _words("café naïve über señor Straße groß élan façade Ångström crème niño Zoë año Éric")
FIELDS = _words("""
    id name age size x y z color city role type key rank price count level score tag mode year
""")
EXTENSIONS = _words("txt py csv json md png log html tar.gz")
DOMAINS = _words("com org net io edu")

LOWER = "abcdefghijklmnopqrstuvwxyz"
UPPER = LOWER.upper()
DIGITS = "0123456789"
MARKS = ".,:;!?-_+*#@/=&$%|"

FRESH_NAMES = {
    "@i": "i i j idx", "@k": "k key", "@v": "v value val", "@e": "e x item el",
    "@head": "head left before first start", "@tail": "tail right after rest end",
    "@mark": "sep mid found", "@taken": "last item removed top value",
    "@front": "first head front item", "@map": "table trans",
    "@j": "j j k m", "@a": "a x p u prev", "@b": "b y q w cur", "@c": "c z t third",
    "@n": "n size length m", "@lo": "lo left low start l", "@hi": "hi right high end r",
    "@out": "result res out output ans", "@acc": "total acc s current running",
    "@best": "best top largest record", "@count": "count cnt counter hits",
    "@seen": "seen visited used known", "@buf": "buf stack queue pending temp",
    "@grid": "dp table memo cache", "@flag": "flag found ok done valid", "@m": "m match hit",
    "@fn": "helper g inner func process step go transform", "@gn": "h wrapper make outer build",
    "@error": "e err exc", "@class": "Box Node Item Holder Tracker Stack Store",
    "@self": "obj box inst holder state", "@field": "value data items total content",
}  # fmt: skip
"""Names for the variables that a rule defines, by their hole."""

_NAMES = {
    "char": "char ch c letter symbol",
    "bool": "flag ok found valid check",
    "int": "n num value total number k",
    "str": "result s out new_text res temp output line string",
    "list<char>": "chars letters ls characters buffer",
    "list<str>": "words parts items tokens pieces result",
    "list<int>": "nums values result numbers arr out res",
    "list<pair<*": "pairs items entries",
    "list<list<*": "rows groups result chunks",
    "list<*": "result items values out",
    "dict<*": "result d mapping table new_dict out",
    "float": "x avg ratio mean result value",
    "set<*": "seen unique found distinct pool",
    "tuple<*": "t tup parts result values",
    "*": "result value res item",
}
_ITEM_NAMES = {
    "char": "char ch c letter c x",
    "int": "n num x value item v number",
    "str": "word w item part s token",
    "list<*": "row group sub inner",
    "pair<*": "pair item entry p",
    "*": "item x value",
}


@cache
def names_for(kind: Kind) -> str:
    """Names that suit any variable of `kind`."""
    return next(names for pattern, names in _NAMES.items() if matches(kind, pattern))


@cache
def item_names_for(kind: Kind) -> str:
    """Names that suit a loop variable of `kind`."""
    return next(names for pattern, names in _ITEM_NAMES.items() if matches(kind, pattern))
