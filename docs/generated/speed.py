"""The tables of docs/studies/speed.md."""

from collections import Counter, defaultdict
from typing import Any

from .blocks import block
from .figures import RESULTS, document, percent, table


def _timings(race: str) -> dict[str, dict[str, Any]]:
    (found,) = (each for each in document("bench.json")["races"] if each["name"] == race)
    return {timing["contender"]: timing for timing in found["timings"]}


def _rounded(x: float, digits: int = 3) -> str:
    """Writes a number to so many significant digits."""
    return f"{float(f'{x:.{digits}g}'):,.10g}"


def _times(x: float) -> str:
    return f"{x:.1f}x" if 1 <= x < 10 else f"{_rounded(x, 2)}x"


@block
def verifier() -> str:
    sets = {
        "generated minimal puzzles": "generated, minimal",
        "17_clue.txt": "17 clues",
        "top1465.txt": "top1465",
        "forum_hardest_11plus.txt": "the forum's hardest",
    }
    peers = {
        "tdoku": "against tdoku",
        "qqwing": "qqwing",
        "or-tools (CP-SAT)": "CP-SAT",
        "xla (cpu)": "our XLA back end",
    }

    def row(race: str) -> list[str]:
        timings = _timings(f"solve {race}")
        ours = timings["native (1 thread)"]
        return [
            sets[race],
            f"{ours['items']:,}",
            _rounded(ours["rate"]),
            *(_times(1 / timings[peer]["relative"]) for peer in peers),
            _times(timings["native (2 threads)"]["relative"]),
        ]

    header = ["puzzles", "n", "a second, on one thread", *peers.values(), "gain of two threads"]
    return table(header, map(row, sets))


@block
def commands() -> str:
    generator = _timings("generate minimal puzzles")
    rows = [
        [
            "generating minimal puzzles, on one thread",
            _rounded(generator["native (1 thread)"]["rate"]),
            f"{_times(1 / generator['qqwing']['relative'])} `qqwing --generate`",
        ]
    ]
    for threads in ("1 thread", "2 threads"):
        timing = _timings(f"solve a file on {threads}")["rmdc solve"]
        job = f"`rmdc solve --solver=exact` on {timing['items']:,} lines, on {threads}"
        rows.append([job, _rounded(timing["rate"]), f"{_times(timing['relative'])} its kernel"])
    return table(["job", "puzzles a second", "ratio"], rows)


@block
def denoiser() -> str:
    races = {
        "denoiser inference at width 16": "evaluations, at width 16",
        "denoiser inference at width 32": "evaluations, at width 32",
        "training step on 16 boards": "the demo's first training step",
    }

    def row(race: str) -> list[str]:
        timings = _timings(race)
        fused, limit = timings["native 2 threads"], timings.get("matmul limit")
        return [
            races[race],
            _rounded(timings["flax cpu"]["rate"]),
            _rounded(fused["rate"]),
            _times(fused["relative"]),
            percent(fused["rate"] / limit["rate"], 0) if limit else "",
        ]

    header = ["a second", "`jit` of the Flax module", "fused", "ratio", "share of the matmul rate"]
    return table(header, map(row, races))


@block
def solvers() -> str:
    """Joins every run in results/solvers/, and adds up the sets that the same row stands for."""
    sets = {
        "killer": "Killer Sudoku",
        "kakuro": "Kakuro",
        "kenken": "KenKen",
        "uf50": "SATLIB uf50",
        "uf100": "SATLIB uf100",
        "uf250": "SATLIB uf250",
        "uuf50": "SATLIB uuf50, refuted",
        "inst25x25_45": "25x25, 45% given",
        "inst25x25_60": "25x25, 60% given",
        ".col": "DIMACS graphs",
    }
    names = {
        "exact": "our exact search",
        "counting": "counting to two",
        "kissat": "Kissat",
        "cp-sat": "CP-SAT",
        "local": "local search",
        "model": "the model",
    }
    found: dict[tuple[str, str], Counter] = defaultdict(Counter)
    for path in sorted((RESULTS / "solvers").glob("*.json")):
        for each in document(f"solvers/{path.name}")["sets"]:
            row = max((key for key in sets if key in each["name"]), key=len)
            for result in each["results"]:
                counts = ("problems", "solved", "refuted", "cpu_seconds")
                found[row, result["solver"]].update({key: result[key] for key in counts})

    def cell(total: Counter | None) -> str:
        if total is None:
            return ""
        time, done = total["cpu_seconds"] / total["problems"], total["solved"] + total["refuted"]
        return _rounded(1000 * time, 2) + (f" ({done} solved)" if done < total["problems"] else "")

    shown = [solver for solver in names if any(solver == each for _, each in found)]
    rows = (
        [label, str(found[row, "exact"]["problems"]), *(cell(found.get((row, s))) for s in shown)]
        for row, label in sets.items()
    )
    return table(["CPU ms a problem", "n", *(names[solver] for solver in shown)], rows)
