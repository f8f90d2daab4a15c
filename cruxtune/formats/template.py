"""Read a user's prompt template, a Jinja file that is never shown the answer."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jinja2 import StrictUndefined, TemplateSyntaxError, UndefinedError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from cruxtune.core.errors import InputError, suggest
from cruxtune.core.text import decode_file
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.protocol import PromptStyle

MAX_BYTES = 2**20
VARIABLES = ("task", "code", "function_name", "input", "call", "output")


@dataclass(frozen=True, kw_only=True)
class TemplateStyle(PromptStyle):
    fill: Callable[[Sample, PredictionTask], str]

    max_new_tokens = 1024

    def prompt(self, sample: Sample, task: PredictionTask) -> str:
        return self.fill(sample, task)


def read_template(path: Path) -> Callable[[Sample, PredictionTask], str]:
    """A function that fills in the template at `path`."""
    source = _read_text(path)
    environment = ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    try:
        template = environment.from_string(source)
        used = meta.find_undeclared_variables(environment.parse(source))
    except TemplateSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno} is not Jinja: {error.message}") from None
    if "code" not in used:
        raise InputError(f"{path} never shows the function. Put {{{{ code }}}} where it belongs.")

    def render(sample: Sample, task: PredictionTask) -> str:
        known = {"task": task, "code": sample.code.rstrip(), "function_name": sample.function_name}
        if task == "output":
            known |= {"input": sample.input, "call": sample.call}
        else:
            known |= {"output": sample.output}
        try:
            # A stray space or line break at the end would change the answer's first token.
            return template.render(known).rstrip()
        except UndefinedError as error:
            raise _undefined(path, str(error), task, used - known.keys()) from None
        except Exception as error:  # A template's expressions can raise anything.
            raise InputError(f"{path} fails on {sample.id}: {error}. Fix the template.") from None

    return render


def _undefined(path: Path, message: str, task: PredictionTask, missing: set[str]) -> InputError:
    name = next((name for name in sorted(missing) if f"'{name}'" in message), None)
    if name in VARIABLES:
        return InputError(
            f"{path} uses '{name}', which gives away the answer of the {task} task. Choose the "
            "other --task, or branch with {% if task == 'input' %}."
        )
    return InputError(f"{path}: {message}. {suggest(name or '', VARIABLES)}")


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the template {path}: {error.strerror}.") from None
    if len(raw) > MAX_BYTES:
        raise InputError(f"{path} is over 1 MiB, too long for a prompt template. Check the path.")
    return decode_file(raw, path)
