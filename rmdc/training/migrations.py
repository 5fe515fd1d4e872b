"""Brings arrays that were stored in format 1 to the names and shapes that the code has now.

The board transformer had Flax's attention, with a kernel of three axes for each of query, key,
value and out. It now has `rmdc.nets.block.Attention`, with one matrix in and one out.
"""

import numpy as np

Arrays = dict[str, np.ndarray]

_OF_THE_TRANSFORMER = {"attention/query/kernel", "mlp_in/kernel", "readout_norm/scale", "positions"}


def parameters(arrays: Arrays) -> Arrays:
    """Returns flat parameters as they are now: the same dictionary if nothing has changed."""
    return _joined_attention(arrays, "/") if set(arrays) >= _OF_THE_TRANSFORMER else arrays


def optimiser_state(arrays: Arrays) -> Arrays:
    """Returns the flat state of an optimiser whose parameters have been migrated."""
    return _joined_attention(arrays, ".")


def _joined_attention(arrays: Arrays, separator: str) -> Arrays:
    query, arrays = separator.join(["attention", "query", "kernel"]), dict(arrays)
    for prefix in [name.removesuffix(query) for name in arrays if name.endswith(query)]:
        name = prefix + query.replace("query", "{}")
        *inputs, out = (arrays.pop(name.format(part)) for part in ("query", "key", "value", "out"))
        arrays[name.format("inputs")] = np.hstack([each.reshape(len(each), -1) for each in inputs])
        arrays[name.format("output")] = out.reshape(-1, out.shape[-1])
    return arrays
