"""No library's private name is used outside `cruxtune/adapters/`."""

import ast
import inspect
import os
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "cruxtune"
STANDARD = {"_asdict", "_exit", "_fields", "_getframe", "_make", "_replace"}
"""Python documents these, underscore and all."""
UNDOCUMENTED = re.compile(
    r"ds_\w+|__compatible_ops__|FWD_MODULE_STACK|parameter_offload|fp32_partitioned_groups_flat"
    r"|single_partition_of_fp32_groups|distributed_c10d|callback_handler|unset_hf_deepspeed_config"
    r"|ACCELERATE_USE_DEEPSPEED"
)
"""Internals that have no underscore to tell them by."""


def is_private(name):
    return bool(re.fullmatch(r"_[A-Za-z]\w*", name) or UNDOCUMENTED.fullmatch(name))


def defined_names(tree):
    """The functions, arguments, variables and attributes of `self` that `tree` itself defines."""
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name) | ast.arg(arg=name) | ast.Name(name, ast.Store()):
                yield name
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def names_in(node):
    """The names that `node` asks of some object, module or function."""
    match node:
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
            return [name]
        case ast.Call(ast.Name("getattr" | "hasattr" | "setattr"), [_, ast.Constant(name), *_]):
            return [name]
        case ast.Constant(str(name)) if UNDOCUMENTED.fullmatch(name):
            return [name]
        case ast.Import() | ast.ImportFrom():
            return re.findall(r"\w+", ast.unparse(node))
    return []


def foreign_names(source, inherited=frozenset()):
    """The private names that `source` uses and does not define. `self` also has `inherited`."""
    tree = ast.parse(source)
    own, found = set(defined_names(tree)), set()
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(ast.Name("self"), name) if name in inherited:
                pass
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                found.add(name)
            case _:
                found |= set(names_in(node)) - own
    return set(filter(is_private, found)) - STANDARD


def test_the_source_uses_no_private_name_of_a_library():
    sources = {
        path: path.read_text()
        for folder, _, names in os.walk(PACKAGE, followlinks=True)
        for path in (Path(folder, name) for name in names if name.endswith(".py"))
        if path.parent != PACKAGE / "adapters"
    }
    assert PACKAGE / "train" / "stage.py" in sources
    ours = {name for source in sources.values() for name in defined_names(ast.parse(source))}
    found = {str(path): foreign_names(source, ours) for path, source in sources.items()}
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("model.config._attn_implementation = 'sdpa'", "_attn_implementation"),
        ("self._metrics.clear()", "_metrics"),
        ("def _load(self): super()._load()", "_load"),
        ("hasattr(module, '_hf_hook')", "_hf_hook"),
        ("from_pretrained(name, _fast_init=False)", "_fast_init"),
        ("import torch._dynamo", "_dynamo"),
        ("from trl.trainer.base_trainer import _BaseTrainer", "_BaseTrainer"),
        ("parameter.ds_tensor", "ds_tensor"),
        ("vars(parameter)['ds_id']", "ds_id"),
    ],
)
def test_the_scan_finds_each_way_of_using_a_private_name(source, name):
    assert foreign_names(source) == {name}


def test_our_trainers_override_no_private_method_or_attribute_of_their_bases():
    from cruxtune.train.reward.trainer import RewardTrainer
    from cruxtune.train.trainers.sft import PackedTrainer

    ours, theirs = set(), set()
    for kind in {*PackedTrainer.__mro__, *RewardTrainer.__mro__} - {object}:
        source = inspect.getsource(kind)
        names = set(vars(kind)) | set(re.findall(r"self\.(\w+)", source))
        if kind.__module__.startswith("cruxtune.train."):
            ours |= names
        else:
            theirs |= names
    assert "_save_checkpoint" in theirs
    assert set(filter(is_private, ours & theirs)) == set()
