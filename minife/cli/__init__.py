"""The `minife` command. Modules here import nothing heavy until they run, so that `--help` answers at once."""

import argparse
import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from minife import __version__
from minife.backends.distributed.launcher import launched_as, launched_world
from minife.cli.failure import end_job, one_line
from minife.errors import InputError, MinifeWarning, unknown

COMMANDS = {
    "solve": "solve heat conduction on a mesh file or a TOML case",
    "info": "show what a mesh file holds",
    "backends": "list the backends and devices, and what is missing",
    "compare": "compare backends by time and energy",
    "report": "rebuild or merge the reports of comparisons",
}
_ON_EVERY_RANK = (None, "solve")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def _print_message(self, message: str, file: Any = None) -> None:
        if launched_as()[0] == 0:
            super()._print_message(message, file)


def _parser(command: str | None) -> _Parser:
    if command:
        return _Parser(
            f"minife {command}", description=COMMANDS[command].capitalize() + ".", allow_abbrev=False
        )
    parser = _Parser(
        "minife",
        usage="minife [options] [miniFE parameters]\n       minife COMMAND ...",
        description="Assemble and solve the miniFE problem on the unit cube, and report the time of each phase.",
        epilog="commands:\n"
        + "".join(f"  {name:<10}{summary}\n" for name, summary in COMMANDS.items())
        + "\nminiFE's own spelling works too: minife -nx 100 verify_solution=1\n"
        "exit codes: 0 success, 1 failed verification or no convergence, 2 bad input, 3 backend unavailable",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"minife {__version__}")
    return parser


def _dispatch(words: list[str], world: Any) -> int:
    command = words[0] if words and words[0] in COMMANDS else None
    module = import_module(f"minife.cli.{command or 'cube'}")
    parser = _parser(command)
    module.add_arguments(parser)
    args, rest = parser.parse_known_args(words[1:] if command else words)
    flags = [flag for action in parser._actions for flag in action.option_strings]
    if command and rest:
        raise unknown("argument", rest[0], flags)
    args.world, args.rest, args.known_words = world, rest, [*flags, *COMMANDS]
    if world is not None and command == "compare":
        raise InputError("run `minife compare` without a launcher; it starts its own ranks with --ranks")
    if world is not None and world.rank and command not in _ON_EVERY_RANK:
        return 0
    return int(module.run(args))


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    if launched_as()[0] == 0:
        print(f"minife: warning: {one_line(message)}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    words, world = list(sys.argv[1:] if argv is None else argv), None
    # Else numba starts colorama, whose reset code at exit follows the JSON under Open MPI's terminals.
    os.environ.setdefault("NUMBA_DISABLE_ERROR_MESSAGE_HIGHLIGHTING", "1")
    if argv is None:  # the process is ours: spare it the search for cycles among numba's objects
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    with warnings.catch_warnings():
        warnings.simplefilter("default", MinifeWarning)
        warnings.showwarning = _show_warning
        try:
            world = launched_world()
            code = _dispatch(words, world)
            sys.stdout.flush()
            return code
        except BrokenPipeError:  # the reader has gone, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except (Exception, KeyboardInterrupt) as error:
            return end_job(error, world)
