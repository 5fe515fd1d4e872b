"""A sweep: the arms and seeds that a config file's `get_sweep()` gives. This needs no JAX."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence import fields
from rmdc.training import config as configs

Sweep = dict[str, list[ConfigDict]]  # Each arm's configs, one for each seed.
SOLE_ARM = "base"  # The arm of a file that defines no sweep.
_NAME_BYTES = 255


def load(spec: str, overrides: Mapping[str, str] = MappingProxyType({})) -> Sweep:
    """Reads "FILE[:VARIANT]". `overrides` apply to every arm, so they may not be an arm's own.

    `get_sweep()` returns `dict(arms={name: {field: value}}, seeds=[...])`. An arm may also be a
    whole config, such as `get_config("variant")`.
    """
    base = configs.load(spec)
    definition = configs.call(spec, "get_sweep", is_required=False)
    if definition is None:
        return {SOLE_ARM: [configs.overridden(base, overrides)]}
    try:
        arms, seeds = _checked(definition)
        if "seed" in overrides:
            raise InputError("its get_sweep() sets the seeds, so seed cannot be overridden")
        return {name: _arm(name, arm, base, seeds, overrides) for name, arm in arms.items()}
    except InputError as error:
        raise InputError(f"{spec}: {error}") from None


def folder(root: Path, arm: str, seed: int) -> Path:
    """The work directory of one run of a sweep."""
    return root / arm / f"seed-{seed}"


def _checked(definition: Any) -> tuple[Mapping[str, Any], list[int]]:
    if not isinstance(definition, Mapping) or set(definition) != {"arms", "seeds"}:
        raise InputError(f"get_sweep() must return dict(arms=..., seeds=...), got {definition!r}")
    arms, seeds = definition["arms"], definition["seeds"]
    if not isinstance(arms, Mapping) or not arms:
        raise InputError(f"a sweep's arms map each name to its overrides, got {arms!r}")
    is_list = isinstance(seeds, list | tuple | range) and all(type(seed) is int for seed in seeds)
    if not is_list or not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"a sweep's seeds are a list of different integers, got {seeds!r}")
    for name in arms:
        is_text = isinstance(name, str) and name.isprintable()
        if not is_text or name[:1] in ("", ".") or "/" in name or len(name.encode()) > _NAME_BYTES:
            raise InputError(
                f"an arm's name is also its folder's: text of 1 to {_NAME_BYTES} bytes, without a "
                f"slash or a leading dot. Got {name!r}"
            )
    if len({name.casefold() for name in arms}) < len(arms):
        raise InputError("two arms' names differ only in case, and some disks would merge them")
    return arms, list(seeds)


def _arm(
    name: str, arm: Any, base: ConfigDict, seeds: list[int], overrides: Mapping[str, str]
) -> list[ConfigDict]:
    try:
        if isinstance(arm, ConfigDict):
            config, own = arm, set(fields.differences(configs.plain(base), configs.plain(arm)))
        elif isinstance(arm, Mapping):
            changes = fields.flattened(arm)
            config, own = configs.overridden(base, changes), set(changes)
        else:
            raise InputError(f"expected overrides or a config, got {arm!r}")
        if "seed" in own:
            raise InputError("it sets seed, which the sweep's seeds would replace")
        if clashes := sorted(own & set(overrides)):
            raise InputError(f"it sets {clashes[0]} itself, so that cannot be overridden")
        return [configs.overridden(config, {**overrides, "seed": seed}) for seed in seeds]
    except InputError as error:
        raise InputError(f"arm {name!r}: {error}") from None
