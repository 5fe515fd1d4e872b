"""A sweep: the arms and seeds that a config file's `get_sweep()` gives. This needs no JAX."""

import contextlib
import itertools
import math
import urllib.parse
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence import fields, ledger
from rmdc.settings import VERSION_FIELD, version_of
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import workdir

Sweep = dict[str, list[ConfigDict]]  # Each arm's configs, one for each seed.
SOLE_ARM = "base"  # The arm of a file that defines no sweep.
MOST_GRID_ARMS = 10_000
_NAME_BYTES = 255


def load(spec: str, overrides: Mapping[str, str] = MappingProxyType({})) -> Sweep:
    """Reads "FILE[:VARIANT]". `overrides` apply to every arm, so they may not be an arm's own.

    `get_sweep()` returns `dict(arms={name: {field: value}}, seeds=[...])`. An arm may also be a
    whole config, such as `get_config("variant")`. With `grid={field: [values]}`, in place of the
    arms or beside them, each arm is run at every combination of the values.
    """
    base = configs.load(spec)
    definition = configs.call(spec, "get_sweep", is_required=False)
    if definition is None:
        return {SOLE_ARM: [configs.overridden(base, overrides)]}
    try:
        arms, points, seeds = _checked(definition)
        if "seed" in overrides:
            raise InputError("its get_sweep() sets the seeds, so seed cannot be overridden")
        crossed = [
            (",".join(filter(None, [name, _name(point)])), arm, point)
            for (name, arm), point in itertools.product(arms.items(), points)
        ]
        _require_folder_names([name for name, _, _ in crossed])
        return {
            name: _arm(name, arm, point, base, seeds, overrides) for name, arm, point in crossed
        }
    except InputError as error:
        raise InputError(f"{spec}: {error}") from None


def continued(sweep: Sweep, root: Location) -> Sweep:
    """Gives a sweep that was registered or begun in `root` the defaults that it had then."""
    registered = [run for entry in ledger.Ledger(root).entries for run in entry.get("runs", ())]
    folders = (folder(root, arm, config.seed) for arm, each in sweep.items() for config in each)
    begun, first = (workdir.begun(workdir.Workdir(each)) for each in folders), None
    with contextlib.suppress(InputError):  # The run's own status says what is wrong with it.
        first = next(filter(None, itertools.chain(registered, begun)), None)
    if first is None:
        return sweep
    version = version_of(first)
    return {
        arm: [c if VERSION_FIELD in c else configs.with_version(c, version) for c in each]
        for arm, each in sweep.items()
    }


def folder(root: Location, arm: str, seed: int) -> Location:
    """Returns the work directory of one run of a sweep."""
    return root / run_name(arm, seed)


def run_name(arm: str, seed: int) -> str:
    """Returns the path of a run's work directory within its sweep's folder."""
    return f"{arm}/seed-{seed}"


def _checked(definition: Any) -> tuple[Mapping[str, Any], list[dict[str, Any]], list[int]]:
    """Returns the arms, the points of the grid, and the seeds."""
    keys = set(definition) if isinstance(definition, Mapping) else set()
    if keys not in ({"arms", "seeds"}, {"grid", "seeds"}, {"arms", "grid", "seeds"}):
        raise InputError(
            "get_sweep() must return dict(arms=..., seeds=...), with grid=... beside the arms or "
            f"in their place. Got {definition!r}"
        )
    arms, seeds = definition.get("arms", {"": {}}), definition["seeds"]
    if not isinstance(arms, Mapping) or not arms:
        raise InputError(f"a sweep's arms map each name to its overrides, got {arms!r}")
    is_list = isinstance(seeds, list | tuple | range) and all(type(seed) is int for seed in seeds)
    if not is_list or not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"a sweep's seeds are a list of different integers, got {seeds!r}")
    _require_folder_names(list(definition.get("arms", ())))
    return arms, _points(definition["grid"], len(arms)) if "grid" in keys else [{}], list(seeds)


def _points(grid: Any, arms: int) -> list[dict[str, Any]]:
    if not isinstance(grid, Mapping) or not (axes := fields.flattened(grid)):
        raise InputError(f"a sweep's grid maps each field to a list of values, got {grid!r}")
    for field, values in axes.items():
        if isinstance(values, np.ndarray) and values.ndim:  # As from np.geomspace.
            values = axes[field] = values.tolist()
        if not isinstance(values, list | tuple | range) or not values:
            raise InputError(f"the grid needs a list of values for {field}, got {values!r}")
    if (count := arms * math.prod(map(len, axes.values()))) > MOST_GRID_ARMS:
        raise InputError(f"the grid has {count:,} arms, and the limit is {MOST_GRID_ARMS:,}")
    return [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]


def _name(point: Mapping[str, Any]) -> str:
    """Returns "FIELD=VALUE,...", with a slash or a space in a value escaped as in a URL."""

    def text(value: Any) -> str:
        if isinstance(value, list | tuple):
            return "+".join(map(text, value))
        return urllib.parse.quote(str(value), safe="")

    return ",".join(f"{field}={text(value)}" for field, value in point.items())


def _require_folder_names(names: list[Any]) -> None:
    seen = set()
    for name in names:
        is_text = isinstance(name, str) and name.isprintable()
        if not is_text or name[:1] in ("", ".") or "/" in name or len(name.encode()) > _NAME_BYTES:
            raise InputError(
                f"an arm's name is also its folder's: text of 1 to {_NAME_BYTES} bytes, without a "
                f"slash or a leading dot. Got {name!r}"
            )
        if name.casefold() in seen:  # Some disks would merge them.
            raise InputError(f"two arms are named {name!r}, or differ from that only in case")
        seen.add(name.casefold())


def _arm(
    name: str,
    arm: Any,
    point: Mapping[str, Any],
    base: ConfigDict,
    seeds: list[int],
    overrides: Mapping[str, str],
) -> list[ConfigDict]:
    try:
        if isinstance(arm, ConfigDict):
            config, own = arm, set(fields.differences(configs.plain(base), configs.plain(arm)))
        elif isinstance(arm, Mapping):
            changes = fields.flattened(arm)
            config, own = configs.overridden(base, changes), set(changes)
        else:
            raise InputError(f"expected overrides or a config, got {arm!r}")
        if clashes := sorted(own & set(point)):
            raise InputError(f"it sets {clashes[0]}, and so does the grid")
        own |= set(point)
        if "seed" in own:
            raise InputError("it sets seed, which the sweep's seeds would replace")
        if clashes := sorted(own & set(overrides)):
            raise InputError(f"it sets {clashes[0]} itself, so that cannot be overridden")
        return [configs.overridden(config, {**point, **overrides, "seed": seed}) for seed in seeds]
    except InputError as error:
        raise InputError(f"arm {name!r}: {error}") from None
