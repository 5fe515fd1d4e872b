"""A report as text."""

from collections.abc import Mapping
from typing import Any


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
    form = "{:.2%}" if "accuracy" in metric else "{:,.5g}"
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
