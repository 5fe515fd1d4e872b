"""The `rmdc` command: picks a command, parses its flags, and turns errors into exit codes.

A command is a module with a line in `COMMANDS`: a file of this folder, or a study's `command`.
It has:

- a docstring, which is its help; the flags are listed after it.
- `define_flags(define)`, which calls the methods of a `Flags`.
- `run(flag_values, args) -> int`, which gets the other arguments and returns the exit code.
- optionally `TAKES_UNKNOWN_FLAGS = True`, to get flags that it did not define in `args`.

It imports JAX only inside `run`, after checking its arguments, so that help and usage errors are
instant. It raises `InputError` for bad input, writes results to standard output (or through
`output.open_output`), and logs with `logging.getLogger(__name__)`, which reaches standard error.
"""

import importlib
import inspect
import logging
import os
import re
import signal
import sys
import textwrap
from collections.abc import Sequence
from types import ModuleType

from absl import flags

from rmdc.cli import cache, output, process
from rmdc.cli.flags import Flags
from rmdc.errors import InputError
from rmdc.settings import hint

# Each command's module below `rmdc`, and its summary.
COMMANDS = {
    "solve": ("cli.solve", "Solve puzzles with the model, with exact search, or with both."),
    "generate": ("cli.generate", "Generate puzzles and their solutions."),
    "rules": ("cli.rules", "Learn a problem's rules from its solved boards."),
    "train": ("cli.train", "Train a model, or resume its training, then evaluate it."),
    "configs": ("cli.configs", "List the configs, or the fields of one."),
    "launch": ("cli.launch", "Run a sweep of arms and seeds, here or on a cluster."),
    "eval": ("cli.eval", "Measure a model on held-out puzzles or on your files."),
    "score": ("cli.score", "Grade another system's predictions by the rules."),
    "gate": ("cli.gate", "Register a hypothesis before its runs, and judge it after them."),
    "compare": ("cli.compare", "Set runs side by side, with paired tests."),
    "report": ("cli.report", "Write one HTML page for a run or a sweep."),
    "audit": ("cli.audit", "Check a run and replay its evaluation, or check this installation."),
    "attention": ("studies.sudoku.command", "Show which cells a transformer's heads look at."),
    "families": ("studies.graph_generation.command", "Tabulate runs on graph families."),
    "graph": ("studies.programs.command", "Extract, route, draw and run program graphs."),
    "ruler": (
        "studies.ruler.command",
        "Plot a learned ruler's calibration, or give its recovery ratio.",
    ),
    "bench": ("cli.bench", "Time the kernels and the model on this machine."),
}
BAD_INPUT = 2
_OUT_OF_MEMORY = re.compile("RESOURCE_EXHAUSTED|Out of memory|bad_alloc")


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command line, by default the process's own, and returns its exit code."""
    if argv is None:
        if sys.argv[1:2] == ["train"]:
            process.keep_freed_memory()
        process.prepare()
    handler = logging.StreamHandler(sys.stderr)
    log = logging.getLogger("rmdc")
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    # Orbax raises a failed write, and asyncio would also print it once for every array.
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    try:
        code = _dispatch(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        if argv is None:
            process.abandon_output()
            process.end_at_once(signal.SIGINT)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except InputError as error:
        log.error("rmdc: %s", error)
    except OSError as error:
        log.error("rmdc: %s", f"{error.filename}: {error.strerror}" if error.filename else error)
    except (MemoryError, RuntimeError, ValueError) as error:
        if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        reason = str(error).partition("\n")[0]
        log.error("rmdc: out of memory; try a smaller model, batch or input. %s", reason)
    finally:
        process.abandon_output()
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
        raise InputError(f"no command {name!r}.{hint(name, COMMANDS)} See `rmdc --help`.")

    if name == "solve":  # It calls no BLAS, whose idle threads would spin on the search's cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    command = importlib.import_module(f"rmdc.{COMMANDS[name][0]}")
    flag_values = flags_of(command)
    if "--help" in rest or "-h" in rest:
        print(help_of(command))
        return 0
    known_only = getattr(command, "TAKES_UNKNOWN_FLAGS", False)
    see_help = f"See `rmdc {name} --help`."
    try:
        _, *args = flag_values([name, *rest], known_only=known_only)
    except flags.UnrecognizedFlagError as error:
        flag = f"--{error.flagname}"
        meant = hint(flag, [f"--{known}" for known in flag_values])
        raise InputError(f"{name} has no flag {flag}.{meant} {see_help}") from None
    except flags.Error as error:
        raise InputError(f"{str(error).rstrip('.')}. {see_help}") from None
    with cache.compiled_code(), output.command_line([*args, *_texts(flag_values)]):
        return command.run(flag_values, args)


def flags_of(command: ModuleType) -> flags.FlagValues:
    """Returns a command's flags, at their defaults."""
    command.define_flags(define := Flags())
    return define.values


def _texts(flag_values: flags.FlagValues) -> list[str]:
    """Returns the values of the given flags that could name a file."""
    given = {flag_values[name] for name in flag_values if flag_values[name].present}
    free = [flag.value for flag in given if not hasattr(flag.parser, "enum_values")]
    values = (each for value in free for each in (value if isinstance(value, list) else [value]))
    return [value for value in values if isinstance(value, str)]


def _overview() -> str:
    commands = "\n".join(f"  {name:<10}{summary}" for name, (_, summary) in COMMANDS.items())
    return (
        "Small models that reason under hard constraints, checked by an exact verifier.\n\n"
        f"Usage: rmdc COMMAND [FLAGS]\n\nCommands:\n{commands}\n\n"
        "`rmdc COMMAND --help` lists a command's flags, and `rmdc --version` prints the version."
    )


def help_of(command: ModuleType) -> str:
    """Returns what `rmdc COMMAND --help` prints."""
    flag_values = flags_of(command)
    lines = [inspect.cleandoc(command.__doc__ or ""), "", "Flags:"]
    for name in flag_values:
        flag = flag_values[name]
        has_default = flag.default not in (None, [], "") and flag.default is not False
        values = getattr(flag.parser, "enum_values", ())
        choices = "=" + "|".join(values) if values else ""
        default = f" (default: {flag.default})" if has_default else ""
        lines.append(f"  --{name}{choices}{default}")
        text = (flag.help or "").removeprefix(f"<{choices[1:]}>: ")  # absl's list of the choices.
        lines.append(textwrap.indent(textwrap.fill(text, 90), " " * 6))
    return "\n".join(lines)
