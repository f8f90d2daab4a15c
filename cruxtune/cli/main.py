"""The `cruxtune` command: its subcommands, its log and its exit status.

Each subcommand imports its work when it is called, so that `--help` answers at once.
"""

import logging
import signal
import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from cruxtune.core.errors import CruxtuneError

app = typer.Typer(
    help="Fine-tune language models to reason about code execution.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for name in (
    "run", "plan", "inspect", "generate", "import_", "examples", "decontam", "evaluate", "score",
    "compare", "watch", "report", "export", "study", "submit", "status", "cancel", "doctor",
):  # fmt: skip
    if find_spec(f"cruxtune.cli.{name}"):
        app.command(name.rstrip("_"))(import_module(f"cruxtune.cli.{name}").command)


@app.callback()
def _options() -> None:
    pass


def main() -> None:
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
