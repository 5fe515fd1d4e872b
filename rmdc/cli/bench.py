"""Times the kernels and the model on this machine, beside any peers that it has.

Usage: rmdc bench [FILE ...] [FLAGS]

The verifier is timed on generated puzzles and on each FILE of 9x9 puzzles. The peers are qqwing
and OR-Tools, if installed, and tdoku, by its flag. Every answer is checked; a wrong one exits 1.

  rmdc bench --output=bench.json
  rmdc bench hard.txt --sections=verifier --tdoku=libtdoku.so --skip=xla
"""

import contextlib
import importlib
import logging

from absl import flags

from rmdc.bench import SECTIONS, Settings
from rmdc.cli.output import open_output
from rmdc.errors import InputError

SKIPPABLE = ("pallas", "xla", "qqwing", "or-tools")
WRONG_ANSWER = 1


def define_flags(flag_values: flags.FlagValues) -> None:
    def number(name: str, help: str, least: int = 1, most: int | None = None) -> None:
        default = getattr(Settings, name)
        flags.DEFINE_integer(name, default, help, least, most, flag_values=flag_values)

    flags.DEFINE_list("sections", ",".join(SECTIONS), "What to time.", flag_values=flag_values)
    flags.DEFINE_list(
        "skip", [], f"Contenders to leave out: {', '.join(SKIPPABLE)}.", flag_values=flag_values
    )
    flags.DEFINE_string("tdoku", None, "tdoku's shared library.", flag_values=flag_values)
    flags.DEFINE_string(
        "output", None, "A JSON file for every repeat and the hardware.", flag_values=flag_values
    )
    number("count", "How many puzzles to generate.", most=1_000_000)
    number("lines", "How long a file `rmdc solve` is timed on.", most=10_000_000)
    number("seed", "The generator's seed. Default: 0.", least=0)
    number("repeats", "How often each contender is timed.")
    flags.DEFINE_float(
        "seconds", Settings.seconds, "The least time a repeat takes.", 0, flag_values=flag_values
    )


def run(flag_values: flags.FlagValues, args: list[str]) -> int:
    options = flag_values
    for flag, known in (("sections", SECTIONS), ("skip", SKIPPABLE)):
        if unknown := [name for name in getattr(options, flag) if name not in known]:
            raise InputError(f"--{flag} takes any of {', '.join(known)}; got {unknown[0]!r}")
    if (args or options.tdoku) and "verifier" not in options.sections:
        raise InputError("files and --tdoku are for the verifier, which --sections leaves out")
    plain = ("count", "lines", "seed", "tdoku", "repeats", "seconds")
    values = {name: getattr(options, name) for name in plain}
    settings = Settings(files=tuple(args), skip=tuple(options.skip), **values)

    from rmdc.bench import report, timing
    from rmdc.evidence.documents import to_json

    inputs = [*args, *filter(None, [options.tdoku])]
    output = open_output(options.output, inputs) if options.output else contextlib.nullcontext()
    try:
        with output as stream:
            entries = []
            for section in options.sections:
                for race in importlib.import_module(f"rmdc.bench.{section}").races(settings):
                    timings = timing.measure(race, settings)
                    entries.append(report.entry(section, race, timings))
                    if options.output != "-":
                        print(report.table(race, timings), flush=True)
            if stream is not None:
                stream.write(to_json(report.document(settings, entries)))
    except timing.WrongAnswer as error:
        logging.getLogger(__name__).error("rmdc: %s", error)
        return WRONG_ANSWER
    return 0
