"""The reference pages, from the code's own docstrings, settings and flags."""

import importlib
import inspect
import pkgutil
import re
from typing import Any

from rmdc.cli import main
from rmdc.diffusion.settings import OBJECTIVE, RULE
from rmdc.settings import Kind, resolve
from rmdc.training import catalogue
from rmdc.training import config as configs
from rmdc.training.settings import RunSettings

from .blocks import block
from .figures import table

# Each section's modules, and their names.
_API = {
    "Solving and training": {"rmdc": "solve Answer read load Model train evaluate"},
    "The verifier": {
        "rmdc.kernels": "Problem all_different check legal_sets propagate solve fill minimise",
        "rmdc.kernels.exact": "solve",
    },
    "Stating a problem": {
        "rmdc.kernels": "problem_of AllDifferent Sum Less Table ExactlyOne AtMostOne AtLeastOne "
        "WeightedSum",
        "rmdc.data_gen.instances": "Instance",
        "rmdc.data_gen.reading": "read_instances read_puzzles from_cpmpy",
        "rmdc.data_gen.reading.stated": "as_json",
        "rmdc.data_gen.reading.formulas": "as_cnf",
    },
    "Learning rules": {"rmdc": "learn_rules", "rmdc.data_gen.induction": "Learned"},
    "Generated puzzles": {
        "rmdc.data_gen.generate": "generate examples",
        "rmdc.data_gen.families": "Family",
        "rmdc.data_gen.stated": "family_named instances fingerprint",
    },
    "Tasks": {
        "rmdc.training.task": "Task configured",
        "rmdc.evidence.report": "Evaluation Origin",
        "rmdc.settings": "Settings setting option",
    },
    "Diffusion and decoders": {
        "rmdc.diffusion.masked": "MaskedDiffusion",
        "rmdc.diffusion.objectives": "Objective",
        "rmdc.diffusion.rules": "Rule Pass",
        "rmdc.boards.decoders": "Decoder Decision",
        "rmdc.boards.marks": "Beliefs",
    },
    "Contract tests": {
        "rmdc.contracts": "check_network check_decoder check_rule check_objective check_task"
    },
    "Experiments": {
        "rmdc.experiments.gates": "register judge standings",
        "rmdc.experiments.audit": "run_faults",
        "rmdc.experiments.evaluation": "table",
    },
}


@block
def api() -> str:
    parts = []
    for title, listing in _API.items():
        parts.append(f"## {title}")
        for module, names in listing.items():
            for name in names.split():
                item = pkgutil.resolve_name(f"{module}:{name}")
                parts += [f"### `{module}.{name}`", _described(name, item)]
    return "\n\n".join(parts)


def _described(name: str, item: Any) -> str:
    entries = {name: item}
    if inspect.isclass(item):
        methods = {key: getattr(item, key) for key in vars(item) if re.match("[a-z]|__call__", key)}
        entries |= {
            f"{name}.{key}": each
            for key, each in methods.items()
            if inspect.isfunction(getattr(each, "__func__", each))
            and each.__doc__
            and not key.startswith("tree_")
        }
    texts = (
        f"{key}{_parameters(each)}\n\n{_docstring(each)}".strip() for key, each in entries.items()
    )
    return "```text\n" + "\n\n".join(texts) + "\n```"


def _docstring(item: Any) -> str:
    text = inspect.cleandoc(item.__doc__ or "")
    is_automatic = inspect.isclass(item) and text.startswith(f"{item.__name__}(")
    return "" if is_automatic else re.sub(r"(?m)^(?=.)", "    ", text)


def _parameters(item: Any) -> str:
    """Leaves out the annotations, which differ between versions of Python, and long defaults."""
    if inspect.isclass(item) and not {"__init__", "__new__"} & {*vars(item)}:
        return ""
    shown: list[str] = []
    for name, each in inspect.signature(item).parameters.items():
        if each.kind is each.KEYWORD_ONLY and "*" not in shown:
            shown.append("*")
        is_plain = isinstance(each.default, str | int | float | None)
        default = "" if each.default is each.empty else f"={each.default!r}" if is_plain else "=..."
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")  # type: ignore[call-overload]
        shown += [] if name == "self" else [stars + name + default]
    return "" if getattr(item, "_is_protocol", False) else f"({', '.join(shown)})"


@block
def commands() -> str:
    helps = {
        name: main.help_of(importlib.import_module(f"rmdc.{module}"))
        for name, (module, _) in main.COMMANDS.items()
    }
    return "\n\n".join(f"## `rmdc {name}`\n\n```text\n{text}\n```" for name, text in helps.items())


@block
def fields() -> str:
    """Gives a table for each task, with the values of the first config that names it."""
    entries, common = catalogue.shipped(), RunSettings.fields()
    rows = [
        [
            f"`{name}`",
            each.summary,
            ", ".join(f"`{variant}`" for variant in each.variants[:12])
            + ", ..." * (len(each.variants) > 12),
        ]
        for name, each in entries.items()
    ]
    parts = [table(["config", "what it is", "variants"], rows, labels=3)]
    by_task: dict[str, list[str]] = {}
    for name in dict.fromkeys(["sudoku", *entries]):
        by_task.setdefault(configs.load(name).task, []).append(name)
    demo = catalogue.fields(configs.load("sudoku"))
    parts += ["## Every config", _fields([row for row in demo if row.name in common])]
    for names in by_task.values():
        own = [row for row in catalogue.fields(configs.load(names[0])) if row.name not in common]
        parts += ["## " + ", ".join(f"`{name}`" for name in names), _fields(own)]
    return "\n\n".join(parts)


def _fields(rows: list[catalogue.Row]) -> str:
    cells = [
        [f"`{row.name}`", f"`{row.value}`", re.sub(r"([|*])", r"\\\1", row.description)]
        for row in rows
    ]
    return table(["field", "value", "meaning"], cells, labels=3)


@block
def objectives() -> str:
    return _parts(OBJECTIVE)


@block
def rules() -> str:
    return _parts(RULE)


def _parts(kind: Kind) -> str:
    rows = []
    for name in kind.built_in:
        part = resolve(name, kind)
        settings = ", ".join(f"`{field}`" for field in inspect.signature(part).parameters)
        rows.append([f"`{name}`", " ".join(str(part.__doc__).split()), settings])
    return table(["name", "what it does", "its fields"], rows, labels=3)
