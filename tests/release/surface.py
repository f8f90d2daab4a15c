"""List what cruxtune offers its users: names, parameters, commands, flags and config keys.

This is the only module here that imports cruxtune's internals.
"""

import inspect

import typer.main
from typer.testing import CliRunner

import cruxtune
from cruxtune.cli.main import app
from cruxtune.core.config.tree import Config
from cruxtune.sandbox.pool import Sandbox


def command(*arguments):
    """Run a command in this process, which saves importing torch again, and return its stdout."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def runs_written_code():
    """Code writing is scored only at the sandbox's full level."""
    with Sandbox(1, libraries=[]) as sandbox:
        return sandbox.level == "full"


def hashed_settings(config):
    """Those settings of a resolved config that a run folder is tied to."""
    return Config.model_validate(config).essentials()


def parameters(function):
    found = {}
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        found[parameter.name] = {"kind": parameter.kind.name.lower()}
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            found[parameter.name]["position"] = position
        if parameter.default is not parameter.empty:
            found[parameter.name]["default"] = plain(parameter.default)
        elif not parameter.kind.name.startswith("VAR_"):
            found[parameter.name]["required"] = True
    return found


def plain(value):
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return list(value) if isinstance(value, tuple) else value


def functions():
    """The parameters of each public function and class. An exception has none of its own."""
    found = {name: getattr(cruxtune, name) for name in cruxtune.__all__}
    return {name: {} if _is_error(thing) else parameters(thing) for name, thing in found.items()}


def _is_error(thing):
    return isinstance(thing, type) and issubclass(thing, Exception)


def members(thing):
    """An object's public attributes, each as None, and its methods, each with its parameters."""
    found = {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}
    return {name: parameters(it) if inspect.ismethod(it) else None for name, it in found.items()}


def commands():
    """The arguments of each command, by position, and its flags, by every spelling."""
    group = typer.main.get_command(app)
    return {name: _arguments(one) for name, one in {"cruxtune": group, **group.commands}.items()}


def _arguments(one):
    found = {}
    positional = [p for p in one.params if p.param_type_name == "argument"]
    for parameter in one.params:
        entry = {"required": True} if parameter.required else {"default": plain(parameter.default)}
        entry["takes_a_value"] = not getattr(parameter, "is_flag", False)
        if parameter.multiple or parameter.nargs == -1:
            entry["repeats"] = True
        # Older versions of typer keep the choices on click's `type`.
        kind = getattr(parameter, "type_descriptor", None) or parameter.type
        if choices := getattr(kind, "choices", None):
            entry["choices"] = list(choices)
        if parameter in positional:
            found[f"argument {positional.index(parameter)}"] = entry
        else:
            found |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], entry)
    return found


def config_keys():
    """Each dotted key of a run, study or cluster file, with its default and any choices."""
    schema = Config.model_json_schema()
    return dict(_keys(schema, Config().model_dump(mode="json"), schema["$defs"], ""))


def _keys(section, defaults, definitions, prefix):
    for name, declared in section["properties"].items():
        forms = _forms(declared, definitions)
        if inner := next((form for form in forms if "properties" in form), None):
            yield from _keys(inner, defaults[name] or {}, definitions, f"{prefix}{name}.")
            continue
        choices = [choice for form in forms for choice in form.get("enum", ())]
        entry = {"default": defaults.get(name)}
        yield prefix + name, entry | {"choices": choices} if choices else entry


def _forms(declared, definitions):
    """A key's schema, and those that it refers to, may also be, or is a list of."""
    if "$ref" in declared:
        declared = definitions[declared["$ref"].rpartition("/")[2]]
    inner = [*declared.get("anyOf", ()), *([declared["items"]] if "items" in declared else [])]
    return [declared, *(form for one in inner for form in _forms(one, definitions))]
