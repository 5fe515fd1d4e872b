"""How commands print their figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import flags

from rmdc.errors import InputError
from rmdc.evidence import custody, ledger
from rmdc.evidence.tables import FORMATS, Format, is_share


def define_output_flags(flag_values: flags.FlagValues, output_help: str) -> None:
    flags.DEFINE_string("output", None, output_help, flag_values=flag_values)
    flags.DEFINE_enum(
        "format",
        None,
        list(FORMATS),
        "The table's format. Default: by the suffix of --output, or else text.",
        flag_values=flag_values,
    )


def chosen_format(flag_values: flags.FlagValues) -> Format:
    suffix = Path(flag_values.output or "").suffix.lower()
    by_suffix = next((name for name, form in FORMATS.items() if form.suffix == suffix), "text")
    return FORMATS[flag_values.format or by_suffix]


def require_outside_evidence(output: str | None) -> None:
    """A new file in a sealed run would fail its audit, and one of its own names would ruin it."""
    if output in (None, "-"):
        return
    target = Path(str(output)).resolve()
    if target.name == ledger.FILE_NAME:
        raise InputError(f"{output} has the name of a ledger; write to another file")
    for folder in (target, *target.parents):
        if (folder / custody.FILE_NAME).is_file() and (folder / "config.json").is_file():
            raise InputError(f"{output} is inside the sealed run {folder}; write it elsewhere")


def report_text(report: Mapping[str, Any]) -> str:
    """Each evaluator's metrics. A metric's `untrained_` twin stands beside it."""
    lines = [f"weights {report['weights_sha256'][:12]}, {report['parameters']:,} parameters"]
    if "train_seconds" in report:
        lines[0] += f", trained for {report['train_seconds']:.0f} s"
    for name, metrics in report["metrics"].items():
        has_control = any(metric.startswith("untrained_") for metric in metrics)
        rows = [[name, "value", "95% interval", "n", "untrained network" * has_control]]
        for metric, estimate in metrics.items():
            if not metric.startswith("untrained_"):
                control = metrics.get(f"untrained_{metric}")
                beside = "{} ({}), n {}".format(*_cells(metric, control)) if control else ""
                rows.append([f"  {metric}", *_cells(metric, estimate), beside])
        lines += ["", *_aligned(rows)]
    return "\n".join(lines)


def _cells(metric: str, estimate: Mapping[str, float]) -> list[str]:
    form = "{:.2%}" if is_share(metric) else "{:,.5g}"
    value, low, high = (form.format(estimate[part]) for part in ("value", "low", "high"))
    if value == "100.00%" and estimate["value"] < 1:  # 100% is kept for every one.
        value = ">99.99%"
    return [value, f"{low} to {high}", f"{estimate['n']:,}"]


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]
