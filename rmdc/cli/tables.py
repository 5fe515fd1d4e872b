"""How commands print their figures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absl import flags

from rmdc.cli.flags import Flags
from rmdc.evidence.tables import FORMATS, Format, Table, aligned, is_share, printable

_CONTROLS = {"hand_rule_": "hand rule", "untrained_": "untrained network"}
_FLOPS = {"evaluation": "an evaluation", "example": "an example", "training": "in training"}


def define_output_flags(define: Flags, output_help: str) -> None:
    define.text("output", output_help)
    define.choice(
        "format",
        "The table's format. Default: by the suffix of --output, or else text.",
        list(FORMATS),
    )


def chosen_format(flag_values: flags.FlagValues) -> Format:
    suffix = Path(flag_values.output or "").suffix.lower()
    by_suffix = next((name for name, form in FORMATS.items() if form.suffix == suffix), "text")
    return FORMATS[flag_values.format or by_suffix]


def formatted(flag_values: flags.FlagValues, *tables: Table) -> bytes:
    """Returns the tables in the format that the flags of `define_output_flags` ask for."""
    return "\n".join(map(chosen_format(flag_values).write, tables)).encode(errors="replace")


def report_text(report: Mapping[str, Any]) -> str:
    """Returns each evaluator's metrics, with the controls' figures beside the model's."""
    lines = [f"weights {report['weights_sha256'][:12]}, {report['parameters']:,} parameters"]
    if "train_seconds" in report:
        lines[0] += f", trained for {report['train_seconds']:.0f} s"
    if flops := report.get("flops"):
        lines += ["FLOPs: " + ", ".join(f"{n:.3g} {_FLOPS[part]}" for part, n in flops.items())]
    for name, metrics in report["metrics"].items():
        controls = [each for each in _CONTROLS if any(m.startswith(each) for m in metrics)]
        rows = [
            [printable(name), "value", "95% interval", "n", *map(_CONTROLS.__getitem__, controls)]
        ]
        for metric, estimate in metrics.items():
            if not any(metric.startswith(c) and metric[len(c) :] in metrics for c in controls):
                beside = [_beside(metric, metrics.get(each + metric)) for each in controls]
                rows.append([f"  {metric}", *_cells(metric, estimate), *beside])
        is_numeric = [column > 0 for column in range(len(rows[0]))]
        lines += ["", *aligned(rows, is_numeric), *_origin(report.get("data", {}).get(name))]
        if spent := metrics.get("untrained_mean_evaluations"):
            lines.append(f"  The untrained network had {spent['value']:,.0f} evaluations a puzzle.")
    return "\n".join(lines)


def _beside(metric: str, control: Mapping[str, float] | None) -> str:
    return "{} ({}), n {}".format(*_cells(metric, control)) if control else ""


def _origin(about: Mapping[str, Any] | None) -> list[str]:
    if about is None:
        return []
    puzzles = f"the {about['examples']:,} puzzles ({printable(about['source'])})"
    if about["trained_on"] is None:
        return [f"  NOT CHECKED: it is not known whether {puzzles} were trained on."]
    if not about["trained_on"]:
        return [f"  Held out: none of {puzzles} was trained on."]
    lines = [f"  NOT HELD OUT: {about['trained_on']:,} of {puzzles} were trained on."]
    for metric, estimate in list(about.get("others", {}).items())[:1]:
        lines.append(f"  On the others, {metric} is {_beside(metric, estimate)}.")
    return lines


def _cells(metric: str, estimate: Mapping[str, float]) -> list[str]:
    form = "{:.2%}" if is_share(metric) else "{:,.5g}"
    value, low, high = (form.format(estimate[part]) for part in ("value", "low", "high"))
    if value == "100.00%" and estimate["value"] < 1:  # 100% is kept for every one.
        value = ">99.99%"
    return [value, f"{low} to {high}", f"{estimate['n']:,}"]
