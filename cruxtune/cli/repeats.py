"""See that no value on a command line is dropped in silence because another follows it."""

import logging
from collections.abc import Iterable
from copy import copy
from typing import Any

from typer.core import TyperCommand

from cruxtune.core.errors import InputError, one_value_each

log = logging.getLogger(__name__)


class RepeatCheckingCommand(TyperCommand):
    """Refuses two different values for an option that takes one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
        given = self._every_value(ctx, args)
        for option in self._single_options():
            values = (option.process_value(ctx, text) for text in given.get(option.name, ()))
            one_value_each((option.opts[0], value) for value in values)
        if overrides := ctx.params.get("overrides"):
            _check_overrides(overrides, ctx.params.get("benchmark"))
        return rest

    def _single_options(self) -> list[Any]:
        return [p for p in self.params if p.param_type_name == "option" and not p.multiple]

    def _every_value(self, ctx: Any, args: list[str]) -> dict[str, Any]:
        """The parser keeps only an option's last value, unless it is told to expect several."""
        twin = copy(self)
        twin.params = [copy(parameter) for parameter in self.params]
        for option in twin._single_options():
            option.multiple = True
        return twin.make_parser(ctx).parse_args(args)[0]


def _check_overrides(overrides: Iterable[str], benchmark: str | None) -> None:
    """Overrides are layers, and a script may put its caller's after its own. So the last wins."""
    from cruxtune.core.config.load import read_override

    latest: dict[str, tuple[str, object]] = {}
    for override in overrides:
        for setting in read_override(override):
            earlier, value = latest.get(setting.key, (override, setting.value))
            if earlier != override and value != setting.value:
                log.warning("%s is set twice: %s replaces %s.", setting.key, override, earlier)
            latest[setting.key] = override, setting.value
    if benchmark and "benchmark" in latest and latest["benchmark"][1] != benchmark:
        raise InputError(
            f"Both --benchmark {benchmark} and {latest['benchmark'][0]} are given. Keep one."
        )
