"""The `model` section of a task on rows of tokens. Importing this needs no JAX."""

from typing import Any

from rmdc.errors import InputError
from rmdc.settings import Kind, Settings, option, setting


def _is_token_network(part: Any) -> bool:
    import flax.linen as nn

    is_module = isinstance(part, type) and issubclass(part, nn.Module)
    return is_module and "values" in part.__dataclass_fields__


def token_networks(*supplied: str, **built_in: str) -> Kind:
    """Returns the kind of a task's `model.name`.

    Args:
      supplied: The fields besides `values` that the task gives to a network which has them.
      built_in: The task's own networks, as module:attribute. Every task has the transformer.
    """
    return Kind(
        "a network for tokens",
        built_in | {"transformer": "rmdc.nets.sequence:SequenceTransformer"},
        _is_token_network,
        "a Flax module with a field `values`, that takes tokens [batch, position] and returns "
        "logits [batch, position, values]",
        supplied=("values", "labels", *supplied),
    )


def require_heads(heads: int, width: int) -> None:
    """Refuses attention heads that cannot share the width equally."""
    if heads < 1 or width % heads:
        raise InputError(f"model.heads={heads} must divide model.width={width}")


class TokenNetworkSettings(Settings):
    """A network gets those of these fields that it has."""

    name: str = option("transformer", "The network.", kind=token_networks())
    width: int = setting(64, "The size of each position's state.", least=1)
    layers: int = setting(2, "The number of layers.", least=1)
    heads: int = setting(4, "The transformer's attention heads, which divide its width.", least=1)
    expansion: int = setting(2, "The size of a hidden layer, as a multiple of the width.", least=1)
    positions: str = setting(
        "learned",
        "How the transformer is told positions.",
        choices=("learned", "relative", "rotary"),
    )

    def __post_init__(self) -> None:
        if self.name != "transformer":
            return
        require_heads(self.heads, self.width)
        if self.positions == "rotary" and (each := self.width // self.heads) % 2:
            raise InputError(f"model.positions=rotary needs an even width a head, got {each}")
