"""Times the kernels and the model on this machine, beside any peers that it has.

Usage: rmdc bench [FILE ...] [FLAGS]

The verifier is timed on generated puzzles and on each FILE of 9x9 puzzles. The peers are qqwing
and OR-Tools, if installed, and tdoku, by its flag. Every answer is checked; a wrong one exits 1.

--sections=solvers times solvers to a first solution instead. Each FILE is then a set of problems of
any rules: a file, a folder, or a quoted pattern.

  rmdc bench --output=bench.json
  rmdc bench hard.txt --sections=verifier --tdoku=libtdoku.so --skip=xla
  rmdc bench killer.jsonl uf250/ --sections=solvers --solvers=exact,kissat,model
"""

import importlib
import logging

from absl import flags

from rmdc.bench import SECTIONS, SOLVERS, Settings
from rmdc.cli.flags import Flags
from rmdc.cli.output import open_if_given
from rmdc.errors import InputError

SKIPPABLE = ("pallas", "xla", "qqwing", "or-tools")
WRONG_ANSWER = 1


def define_flags(define: Flags) -> None:
    define.listed("sections", "What to time. There is also solvers.", SECTIONS)
    define.listed("skip", f"Contenders to leave out: {', '.join(SKIPPABLE)}.")
    define.text("tdoku", "tdoku's shared library.")
    define.text("output", "A JSON file for every repeat and the hardware.")
    define.number("count", "How many puzzles to generate.", Settings.count, least=1, most=10**6)
    define.number("lines", "The lines of the file to solve.", Settings.lines, least=1, most=10**7)
    define.number("seed", "The generator's seed. Default: 0.", Settings.seed, least=0)
    define.number("repeats", "How often each contender is timed.", Settings.repeats, least=1)
    define.amount("seconds", "The least time a repeat takes.", Settings.seconds)
    define.listed(
        "solvers", f"For the section solvers, any of {', '.join(SOLVERS)}.", Settings.solvers
    )
    define.listed("colours", "The colours of its graphs: one number, or one for each .col file.")
    define.number("sample", "How many problems it takes of each set. Default: all.", least=1)
    define.amount("limit", "The CPU seconds that it gives each problem.", Settings.limit)
    define.text("weights", "The weights of its model. Default: the shipped ones.")
    define.number("budget", "Its model's evaluations for each problem.", Settings.budget)


def run(options: flags.FlagValues, args: list[str]) -> int:
    choices = {"sections": (*SECTIONS, "solvers"), "skip": SKIPPABLE, "solvers": SOLVERS}
    for flag, known in choices.items():
        if unknown := [name for name in getattr(options, flag) if name not in known]:
            raise InputError(f"--{flag} takes any of {', '.join(known)}; got {unknown[0]!r}")
    has_solvers = "solvers" in options.sections
    if has_solvers and not (args and 0 < options.limit <= 10**6):
        raise InputError("the section solvers needs files, and a --limit above 0 and up to 1e6")
    if not all(count.isdecimal() and len(count) < 9 for count in options.colours):
        raise InputError(f"--colours takes whole numbers, got {','.join(options.colours)!r}")
    if ((args and not has_solvers) or options.tdoku) and "verifier" not in options.sections:
        raise InputError("files and --tdoku are for the verifier, which --sections leaves out")
    plain = (
        "count",
        "lines",
        "seed",
        "tdoku",
        "repeats",
        "seconds",
        "sample",
        "limit",
        "weights",
        "budget",
    )
    values = {name: getattr(options, name) for name in plain}
    settings = Settings(
        files=tuple(args),
        skip=tuple(options.skip),
        solvers=tuple(options.solvers),
        colours=tuple(map(int, options.colours)),
        **values,
    )

    from rmdc.bench import report, solvers, timing
    from rmdc.evidence.documents import to_json

    try:
        with open_if_given(options.output) as stream:
            entries, sets = [], []
            for name, results in solvers.results(settings) if has_solvers else ():
                sets.append((name, results))
                if options.output != "-":
                    print(report.solved_table(name, results), flush=True)
            for section in (each for each in options.sections if each != "solvers"):
                for race in importlib.import_module(f"rmdc.bench.{section}").races(settings):
                    timings = timing.measure(race, settings)
                    entries.append(report.entry(section, race, timings))
                    if options.output != "-":
                        print(report.table(race, timings), flush=True)
            if stream is not None:
                stream.write(to_json(report.document(settings, entries, sets)))
    except timing.WrongAnswer as error:
        logging.getLogger(__name__).error("rmdc: %s", error)
        return WRONG_ANSWER
    return 0
