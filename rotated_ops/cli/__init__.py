"""The `rotated-ops` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

from .. import __version__
from ._shared import printed_notes, with_flags


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rotated-ops", description="Operations on rotated boxes.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for _, name, _ in pkgutil.iter_modules(__path__):
        if not name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{name}")
            summary = (module.__doc__ or "").partition("\n")[0]
            command = commands.add_parser(name, help=summary, description=module.__doc__)
            module.add_arguments(command)
            flags = {action.dest: action.option_strings for action in command._actions}
            command.set_defaults(run=module.run, flags=flags)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    args = _parser().parse_args(argv)
    try:
        with printed_notes(args):
            args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError) as error:
        of_a_file = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if of_a_file else with_flags(str(error), args)  # type: ignore[union-attr]
        sys.exit(f"rotated-ops {args.command}: error: {' '.join(cause.splitlines())}")
    except KeyboardInterrupt:
        sys.exit(130)
