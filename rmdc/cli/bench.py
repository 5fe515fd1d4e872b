"""Times the kernels and the model on this machine, beside any peers that it has.

Usage: rmdc bench [FILE ...] [FLAGS]

The verifier is timed on generated puzzles and on each FILE of 9x9 puzzles. The peers are qqwing
and OR-Tools, if installed, and tdoku, by its flag. Every answer is checked; a wrong one exits 1.

  rmdc bench --output=bench.json
  rmdc bench hard.txt --sections=verifier --tdoku=libtdoku.so --skip=xla
"""

import importlib
import logging

from absl import flags

from rmdc.bench import SECTIONS, Settings
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_if_given
from rmdc.errors import InputError

SKIPPABLE = ("pallas", "xla", "qqwing", "or-tools")
WRONG_ANSWER = 1


def define_flags(define: Flags) -> None:
    define.listed("sections", "What to time.", SECTIONS)
    define.listed("skip", f"Contenders to leave out: {', '.join(SKIPPABLE)}.")
    define.text("tdoku", "tdoku's shared library.")
    define.text("output", "A JSON file for every repeat and the hardware.")
    define.number("count", "How many puzzles to generate.", Settings.count, least=1, most=10**6)
    define.number("lines", "The lines of the file to solve.", Settings.lines, least=1, most=10**7)
    define.number("seed", "The generator's seed. Default: 0.", Settings.seed, least=0)
    define.number("repeats", "How often each contender is timed.", Settings.repeats, least=1)
    define.amount("seconds", "The least time a repeat takes.", Settings.seconds)


def run(options: flags.FlagValues, args: list[str]) -> int:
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

    try:
        with open_if_given(options.output) as stream:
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
