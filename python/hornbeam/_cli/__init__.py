"""The command line. docs/command-line.md describes it."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import hornbeam
from hornbeam._cli import inspection, prediction, training
from hornbeam._cli.text import printable

_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(_MISUSED, f"hornbeam: error: {printable(message)}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = _parse(arguments)
    try:
        options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python would otherwise fail again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"hornbeam: error: {printable(_message_of(error))}", file=sys.stderr)
        return _FAILED
    return 0


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="hornbeam", description="Gradient-boosted trees, from table files.")
    parser.add_argument("--version", action="version", version=hornbeam.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in [("train", training), ("predict", prediction), ("inspect", inspection)]:
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.declare(command)
        command.set_defaults(run=module.run)
    # Paths and name=value pairs may stand on either side of the options.
    options, rest = parser.parse_known_args(arguments)
    for word in rest:
        if word.startswith("-") or "inputs" not in options:
            commands.choices[options.command].error(f"unrecognized argument {word!r}")
        options.inputs.append(word)
    return options


def _message_of(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Pass a lower --memory-limit."
    if isinstance(error, OSError) and error.filename:
        return f"{error.strerror}: {os.fspath(error.filename)!r}."
    return " ".join(str(error).splitlines())
