"""The optimiser that a config's `optimiser` section describes."""

from typing import Any

import optax

from rmdc.errors import InputError


def build(settings: Any, steps: int) -> optax.GradientTransformation:
    """Gradient clipping, then Muon or AdamW under a linear warm-up and a cosine decay to zero."""
    warmup = min(settings.warmup_steps, steps // 2)
    rate = optax.warmup_cosine_decay_schedule(0, settings.learning_rate, warmup, max(steps, 1))
    if settings.name == "muon":
        update = optax.contrib.muon(rate, weight_decay=settings.weight_decay)
    elif settings.name == "adamw":
        update = optax.adamw(rate, weight_decay=settings.weight_decay)
    else:
        raise InputError(f"optimiser.name is muon or adamw, got {settings.name!r}")
    return optax.chain(optax.clip_by_global_norm(settings.clip_norm), update)
