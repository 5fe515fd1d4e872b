import hashlib

import numpy as np

from rmdc.evidence.hashes import arrays_sha256, json_sha256

GRID = np.arange(6, dtype=np.int16).reshape(2, 3)


def test_the_hash_of_arrays_is_the_documented_one():
    expected = hashlib.sha256(b"a int16 [2]\n\x01\x00\x02\x01b bool []\n\x01").hexdigest()
    assert arrays_sha256({"b": True, "a": np.int16([1, 258])}) == expected


def test_memory_layout_does_not_count():
    forms = GRID, np.asfortranarray(GRID), GRID.astype(">i2")
    assert len({arrays_sha256({"a": form}) for form in forms}) == 1


def test_name_type_shape_and_value_all_count():
    others = GRID, GRID.view(np.uint16), GRID.reshape(3, 2), GRID + (GRID == 5)
    assert len({arrays_sha256({"b": GRID}), *(arrays_sha256({"a": x}) for x in others)}) == 5


def test_json_is_hashed_by_value():
    assert json_sha256({"a": 1, "b": (2,)}) == json_sha256({"b": [2], "a": 1})
    assert json_sha256({"a": 1}) != json_sha256({"a": "1"})
