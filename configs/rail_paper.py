"""The opcode rail as the paper registered it, and the candidates against its collapse."""

from ml_collections import ConfigDict

from rmdc.configs import rail
from rmdc.configs._base import changed
from rmdc.configs.rail import in_each_seed, strictly_ahead

VARIANTS = rail.VARIANTS
_ORDERINGS = (11, 12)
_CANDIDATES = ("adjusted", "balanced", "stepwise", "pointers", "treatment")
_ARCHITECTURE = ["model.selector", "model.pointers", "selector_loss"]
_REGISTRY = {
    "registry.file_sha256": "1e0849f08cb70ca87e162dd08393b0c9c6385ed7aa249ceccc5426cad58671c5",
    "registry.payload_sha256": "07268628a4c8c929f1e446bc00a09e20eb2c6e61317cb9c6025fc48afc161514",
}


def get_config(variant: str = "sticky") -> ConfigDict:
    adamw = {"optimiser.name": "adamw", "optimiser.learning_rate": 3e-4}
    return changed(rail.get_config(variant), adamw, {"steps": 1000, "eval.audit": False})


def get_sweep() -> dict:
    def arm(variant: str, ordering: int, steps: int = 1000) -> ConfigDict:
        return changed(get_config(variant), _REGISTRY, {"data.ordering": ordering, "steps": steps})

    arms = {}
    for ordering in _ORDERINGS:
        arms[f"sticky_{ordering}"] = arm("sticky", ordering)
        arms[f"control_{ordering}"] = arm("control", ordering)
        # A control's update costs more than half of the rail's, so this one has more compute.
        arms[f"long_control_{ordering}"] = arm("control", ordering, steps=2000)
    arms |= {name: arm(name, _ORDERINGS[0]) for name in _CANDIDATES}
    return dict(arms=arms, seeds=rail.SEEDS)


def get_gates() -> dict:
    return _first_gates() | {"advancement": _advancement()} | _candidate_gates()


def _first_gates() -> dict:
    """To pass any one of these is to advance beyond 1,000 updates."""
    pair = dict(arm="sticky_11", versus="control_11")
    gates = {
        "coherence": dict(
            hypothesis="The rail beats the control on whole steps, and loses no facts.",
            conditions=[
                in_each_seed("joint_accuracy", **pair, at_least=0.01),
                in_each_seed("factual", **pair, at_least=-0.01),
            ],
        )
    }
    for axis in rail.STRICT:
        gates[f"crosses_{axis}"] = dict(
            hypothesis=f"The rail crosses {axis}, on which the control is within a point of zero.",
            conditions=[
                dict(metric=f"test.{axis}", arm="control_11", at_most=0.01, across="nothing"),
                in_each_seed(axis, **pair, at_least=0.01),
            ],
        )
    return {name: gate | dict(varies=_ARCHITECTURE) for name, gate in gates.items()}


def _advancement() -> dict:
    """The five conditions. No gate is judged at all on runs whose seals or hashes fail."""
    conditions = []
    for ordering in _ORDERINGS:
        arm = f"sticky_{ordering}"
        conditions += strictly_ahead(arm, f"control_{ordering}")
        conditions += strictly_ahead(arm, f"long_control_{ordering}")
        conditions += [dict(metric="test.source_leaks", arm=arm, at_most=0, across="nothing")]
    return dict(
        hypothesis="The rail improves both strict axes, in two orderings and two seeds, with the "
        "source deleted, and more compute for the control does not explain it.",
        varies=[*_ARCHITECTURE, "steps"],
        conditions=conditions,
    )


def _candidate_gates() -> dict:
    return {
        f"{arm}_beats_collapse": dict(
            hypothesis=f"{arm} does not collapse, doubles the majority and beats the control.",
            varies=_ARCHITECTURE,
            conditions=[
                dict(metric="test.collapsed", arm=arm, at_most=0, across="nothing"),
                in_each_seed(
                    "selector_accuracy",
                    arm=arm,
                    baseline="test.majority_class",
                    times=2,
                    at_least=0,
                ),
                *strictly_ahead(arm, "control_11"),
            ],
        )
        for arm in ("sticky_11", *_CANDIDATES)
    }
