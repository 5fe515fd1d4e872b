"""The `rmdc` command: picks a command, parses its flags, and turns errors into exit codes.

A command is a module with a line in `COMMANDS`: a file of this folder, or a study's `command`.
It has:

- a docstring, which is its help; the flags are listed after it.
- `define_flags(flag_values)`, which calls `flags.DEFINE_*(..., flag_values=flag_values)`.
- `run(flag_values, args) -> int`, which gets the other arguments and returns the exit code.
- optionally `TAKES_UNKNOWN_FLAGS = True`, to get flags that it did not define in `args`.

It imports JAX only inside `run`, after checking its arguments, so that help and usage errors are
instant. It raises `InputError` for bad input, writes results to standard output (or through
`output.open_output`), and logs with `logging.getLogger(__name__)`, which reaches standard error.
"""

import difflib
import importlib
import inspect
import logging
import os
import signal
import sys
import textwrap
from collections.abc import Iterable, Sequence
from types import ModuleType

from absl import flags

from rmdc.cli import cache
from rmdc.errors import InputError

# Each command's module below `rmdc`, and its summary.
COMMANDS = {
    "solve": ("cli.solve", "Solve puzzles with the model, with exact search, or with both."),
    "generate": ("cli.generate", "Generate puzzles and their solutions."),
    "train": ("cli.train", "Train a model, or resume its training, then evaluate it."),
    "launch": ("cli.launch", "Run a sweep of arms and seeds, here or on a cluster."),
    "eval": ("cli.eval", "Measure a model on held-out puzzles or on your files."),
    "score": ("cli.score", "Grade another system's predictions by the rules."),
    "gate": ("cli.gate", "Register a hypothesis before its runs, and judge it after them."),
    "compare": ("cli.compare", "Set runs side by side, with paired tests."),
    "report": ("cli.report", "Write one HTML page for a run or a sweep."),
    "audit": ("cli.audit", "Check a run and replay its evaluation, or check this installation."),
    "families": ("studies.graph_generation.command", "Tabulate runs on graph families."),
    "graph": ("studies.programs.command", "Extract, route, draw and run program graphs."),
    "ruler": ("cli.ruler", "Plot a learned ruler's calibration, or give its recovery ratio."),
    "bench": ("cli.bench", "Time the kernels and the model on this machine."),
}
BAD_INPUT = 2


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command line and returns its exit code."""
    handler = logging.StreamHandler(sys.stderr)
    log = logging.getLogger("rmdc")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        code = _dispatch(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Python flushes standard output again as it exits, and would report the pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except InputError as error:
        log.error("rmdc: %s", error)
    except OSError as error:
        log.error("rmdc: %s", f"{error.filename}: {error.strerror}" if error.filename else error)
    return BAD_INPUT


def _dispatch(argv: list[str]) -> int:
    if not argv:
        print(_overview(), file=sys.stderr)
        return BAD_INPUT
    name, *rest = argv
    if name == "help" and rest:
        name, rest = rest[0], ["--help"]
    if name in ("help", "--help", "-h"):
        print(_overview())
        return 0
    if name == "--version":
        from importlib import metadata

        print("rmdc", metadata.version("rmdc"))
        return 0
    if name not in COMMANDS:
        raise InputError(f"no command {name!r}.{_hint(name, COMMANDS)} See `rmdc --help`.")

    if name == "solve":  # It calls no BLAS, whose idle threads would spin on the search's cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    command = importlib.import_module(f"rmdc.{COMMANDS[name][0]}")
    flag_values = flags.FlagValues()
    command.define_flags(flag_values)
    if "--help" in rest or "-h" in rest:
        print(_help(command, flag_values))
        return 0
    known_only = getattr(command, "TAKES_UNKNOWN_FLAGS", False)
    see_help = f"See `rmdc {name} --help`."
    try:
        _, *args = flag_values([name, *rest], known_only=known_only)
    except flags.UnrecognizedFlagError as error:
        flag = f"--{error.flagname}"
        hint = _hint(flag, (f"--{known}" for known in flag_values))
        raise InputError(f"{name} has no flag {flag}.{hint} {see_help}") from None
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. {see_help}") from None
    with cache.compiled_code():
        return command.run(flag_values, args)


def _hint(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""


def _overview() -> str:
    commands = "\n".join(f"  {name:<10}{summary}" for name, (_, summary) in COMMANDS.items())
    return (
        "Small models that reason under hard constraints, checked by an exact verifier.\n\n"
        f"Usage: rmdc COMMAND [FLAGS]\n\nCommands:\n{commands}\n\n"
        "`rmdc COMMAND --help` lists a command's flags, and `rmdc --version` prints the version."
    )


def _help(command: ModuleType, flag_values: flags.FlagValues) -> str:
    lines = [inspect.cleandoc(command.__doc__ or ""), "", "Flags:"]
    for name in flag_values:
        flag = flag_values[name]
        has_default = flag.default not in (None, [], "") and flag.default is not False
        choices = (
            "=" + "|".join(values) if (values := getattr(flag.parser, "enum_values", ())) else ""
        )
        lines.append(
            f"  --{name}{choices}" + (f" (default: {flag.default})" if has_default else "")
        )
        text = (flag.help or "").removeprefix(f"<{choices[1:]}>: ")  # absl's list of the choices.
        lines.append(textwrap.indent(textwrap.fill(text, 90), " " * 6))
    return "\n".join(lines)
