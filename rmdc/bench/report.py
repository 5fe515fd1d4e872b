"""A benchmark's results, as text and as a JSON document."""

import dataclasses
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from rmdc.bench import Settings
from rmdc.bench.solvers import Result
from rmdc.bench.timing import Race, Timing
from rmdc.evidence import provenance
from rmdc.kernels import library

FORMAT_VERSION = 1
_ROW = "  {:<20}{:>10}{:>14}  {:<26}{:<16}{:>10}"
_SOLVED_ROW = "  {:<12}{:>8}{:>8}{:>9}{:>10}{:>10}{:>14}"
_PEERS = ("python-sat", "ortools")


def table(race: Race, timings: Sequence[Timing]) -> str:
    head = _ROW.format("", "n", f"{race.unit}/s", "range", "against first", "first call")
    rows = [
        _ROW.format(
            timing.contender,
            f"{timing.items:,}",
            _number(timing.rate),
            f"{_number(min(timing.rates))} to {_number(max(timing.rates))}",
            _comparison(timing.relative) if index else "",
            f"{timing.first_call_seconds:.2f} s",
        )
        for index, timing in enumerate(timings)
    ]
    return "\n".join([race.name, head, *rows, ""])


def entry(section: str, race: Race, timings: Sequence[Timing]) -> dict[str, Any]:
    rows = [{**dataclasses.asdict(timing), "rate": timing.rate} for timing in timings]
    return {"section": section, "name": race.name, "unit": race.unit, "timings": rows}


def solved_table(name: str, results: Sequence[Result]) -> str:
    head = _SOLVED_ROW.format("", "n", "solved", "refuted", "wall s", "CPU s", "median CPU s")
    rows = [
        _SOLVED_ROW.format(
            *dataclasses.astuple(each)[:4],
            *(
                "" if seconds is None else _number(seconds)
                for seconds in dataclasses.astuple(each)[4:]
            ),
        )
        for each in results
    ]
    return "\n".join([name, head, *rows, ""])


def document(
    settings: Settings, entries: list[dict[str, Any]], sets: list[tuple[str, list[Result]]]
) -> dict[str, Any]:
    native = library.load("verifier")
    instructions = native and ("avx2" if native.rmdc_uses_avx2() else "portable")
    names = {  # Without their folders, so that the document can be shared.
        "files": [Path(file).name for file in settings.files],
        "tdoku": settings.tdoku and Path(settings.tdoku).name,
        "weights": settings.weights and Path(settings.weights).name,
    }
    peers = {name: each.version for name in _PEERS for each in metadata.distributions(name=name)}
    return {
        "format_version": FORMAT_VERSION,
        "code": provenance.code(),
        "versions": provenance.versions() | peers,
        "hardware": {**provenance.hardware(), "native_instructions": instructions},
        "settings": dataclasses.asdict(settings) | names,
        "races": entries,
        "sets": [
            {"name": name, "results": list(map(dataclasses.asdict, each))} for name, each in sets
        ],
    }


def _number(value: float) -> str:
    """Three significant figures, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def _comparison(relative: float) -> str:
    return f"{_number(relative)}x" if relative >= 0.3 else f"1/{_number(1 / relative)}"
