"""Turns methods into graphs of six motifs, routes bills of materials, and runs the result.

Usage: rmdc graph extract DIR [--language=L] [--exclude=NAME] [--skipped=F] [--max_nodes=N]
       rmdc graph generate [--count=N] [--seed=S] [--max_nodes=N]
       rmdc graph stats python|curriculum|CORPUS [--max_nodes=N]
       rmdc graph check FILE
       rmdc graph show FILE [--name=NAME] [--format=F]
       rmdc graph intent TEXT --endpoint=URL --model=NAME [--key_variable=V] [--max_nodes=N]
       rmdc graph route FILE|MOTIF... --workdir=DIR [--name=NAME] [--samples=N] [--format=F]
       rmdc graph run FILE [ARGUMENT ...] [--name=NAME] [--steps=N]

extract   writes a corpus from the .py and .rb files below DIR. It never runs them.
generate  writes made-up curriculum programs.
stats     gives a corpus's splits, its hash and the best score that its ambiguity allows.
check     tests graphs against the six laws, and exits with 1 if any is broken.
show      draws a graph, or gives its bill of materials.
intent    asks a language model, at an OpenAI-compatible endpoint, for a bill of materials.
route     gives a bill of materials its edges, with a trained model and the solver.
run       interprets a graph. The arguments and the result are JSON.

FILE holds graphs as JSON, or is a .py or .rb file, or is - for standard input.

  rmdc graph run fib.py 10
  rmdc graph show fib.py --format=bill | rmdc graph route - --workdir=runs/dit > fib.json
"""

import importlib

from absl import flags

from rmdc.cli.flags import Flags
from rmdc.data_gen.programs.graph import LANGUAGES, MOST_NODES
from rmdc.errors import InputError
from rmdc.settings import hint

TAKES_UNKNOWN_FLAGS = True  # So that a negative number can be an argument.
# Each action's module, what it takes (with ... for several), and its flags beside --output.
_ACTIONS = {
    "extract": ("corpora", "DIR", ("language", "exclude", "skipped", "max_nodes")),
    "generate": ("corpora", "", ("count", "seed", "max_nodes")),
    "stats": ("corpora", "CORPUS", ("max_nodes",)),
    "check": ("graphs", "FILE", ()),
    "show": ("graphs", "FILE", ("name", "format")),
    "intent": ("graphs", "TEXT...", ("endpoint", "model", "key_variable", "timeout", "max_nodes")),
    "route": ("graphs", "FILE or MOTIF...", ("workdir", "name", "samples", "seed", "format")),
    "run": ("graphs", "FILE ARGUMENT...", ("name", "steps")),
}


def define_flags(define: Flags) -> None:
    define.text("output", "The file to write, in place of standard output.")
    define.choice("language", "Extract only this language. Default: both.", LANGUAGES)
    define.texts("exclude", "A folder name to leave out.")
    define.text("skipped", "A file for all that was skipped, as JSON lines.")
    define.number(
        "max_nodes",
        "The largest graph. For intent, the default is 32.",
        128,
        least=2,
        most=MOST_NODES,
    )
    define.number("count", "How many programs to generate.", 1, least=0)
    define.number("seed", "For generate, and for route's samples.", 0, least=0, most=2**31 - 1)
    define.text("name", "Which of the file's graphs: NAME, CLASS.NAME or FILE:LINE.")
    define.choice(
        "format",
        "Default: that of --output's ending, or else text for show and json for route.",
        ("json", "bill", "text", "svg", "png"),
    )
    define.text(
        "endpoint", "The API's base URL, such as http://127.0.0.1:8080/v1. There is no default."
    )
    define.text("model", "The endpoint's name for the model.")
    define.text("key_variable", "The environment variable with the endpoint's key.", "RMDC_API_KEY")
    define.number("timeout", "Seconds to wait for the endpoint.", 120, least=1, most=86_400)
    define.text("workdir", "A run of configs/programs.py, or its weights file.")
    define.number(
        "samples",
        "How many graphs route draws from the model, to vote on the edges.",
        64,
        least=1,
        most=4096,
    )
    define.number("steps", "The step limit.", 1_000_000, least=1)


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    args = [arg for arg in args if arg != "--"]
    see_help = "See `rmdc graph --help`."
    if unknown := [arg.partition("=")[0] for arg in args if arg.startswith("--")]:
        meant = hint(unknown[0][2:], list(flag_values), "--")
        raise InputError(f"graph has no flag {unknown[0]}.{meant} {see_help}")
    if not args or args[0] not in _ACTIONS:
        raise InputError(f"graph takes one of {', '.join(_ACTIONS)}. {see_help}")
    action, *rest = args
    module, takes, own_flags = _ACTIONS[action]
    for name in flag_values:
        if flag_values[name].present and name not in ("output", *own_flags):
            raise InputError(f"--{name} does not apply to graph {action}. {see_help}")
    if not (rest if takes.endswith("...") else len(rest) == bool(takes)):
        raise InputError(f"graph {action} takes {takes or 'no argument'}. {see_help}")
    if action == "intent":
        flag_values.set_default("max_nodes", 32)
    return getattr(importlib.import_module(f"{__name__}.{module}"), action)(flag_values, *rest)
