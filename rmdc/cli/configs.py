"""Lists the shipped configs and their variants, or every field of one config.

Usage: rmdc configs [NAME[:VARIANT]] [--config.FIELD=VALUE ...]

NAME is a shipped config, a file or a run's config.json. Each field is shown with its value, its
meaning and what it may hold; `*` marks an option that the config leaves at its default. The config
is checked as `rmdc train` would check it.

  rmdc configs
  rmdc configs sudoku:smoke
  rmdc configs sudoku --config.model.name=mine:Net
"""

import textwrap

from absl import flags

from rmdc.cli.flags import Flags
from rmdc.errors import InputError
from rmdc.evidence.tables import printable
from rmdc.training import catalogue
from rmdc.training import config as configs

TAKES_UNKNOWN_FLAGS = True


def define_flags(define: Flags) -> None:
    """It has no flags of its own."""


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    overrides, names = configs.parse_overrides(args)
    if len(names) > 1 or (overrides and not names):
        raise InputError("configs takes one config. See `rmdc configs --help`.")
    if not names:
        for name, entry in catalogue.shipped().items():
            variants = f"variants: {', '.join(entry.variants)}" if entry.variants else ""
            print(f"{name}\n{_indented(entry.summary)}{_indented(variants)}", end="")
        print("\n`rmdc configs NAME[:VARIANT]` lists a config's fields.")
        return 0
    config = configs.overridden(configs.load(names[0]), overrides)
    configs.check(config)
    for row in catalogue.fields(config):
        print(printable(f"{row.name} = {row.value}{' *' * row.is_unset}"))
        print(_indented(printable(row.description)), end="")
    return 0


def _indented(text: str) -> str:
    return "".join(f"    {line}\n" for line in textwrap.wrap(text, 92))
