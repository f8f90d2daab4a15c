"""The `cruxtune` command: its subcommands, its log and its exit status.

Each subcommand imports its work when it is called, so that `--help` answers at once.
"""

import logging
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from cruxtune import __version__
from cruxtune.cli.repeats import RepeatCheckingCommand
from cruxtune.core.errors import CruxtuneError
from cruxtune.core.garbage import skip_needless_collections

app = typer.Typer(
    help="Fine-tune language models to reason about code execution.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

COMMANDS = {
    "A whole run": ("run", "plan", "inspect", "watch", "report", "export", "study"),
    "Data": ("generate", "import_", "decontam", "examples"),
    "Accuracy": ("evaluate", "score", "compare", "analyse"),
    "Machines": ("doctor", "submit", "status", "cancel"),
}
for panel, names in COMMANDS.items():
    for name in names:
        command = import_module(f"cruxtune.cli.commands.{name}").command
        app.command(name.rstrip("_"), cls=RepeatCheckingCommand, rich_help_panel=panel)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"cruxtune {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    skip_needless_collections()
    log = logging.getLogger("cruxtune")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app()
    except CruxtuneError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"error: {error}. Put that right, then run the same command.", file=sys.stderr)
        sys.exit(1)
    except SystemExit as end:
        if end.code == 128 + signal.SIGINT:
            print("Interrupted. Run the same command to carry on.", file=sys.stderr)
        raise
