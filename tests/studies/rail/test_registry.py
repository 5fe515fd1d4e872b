import hashlib
import json

import numpy as np
import pytest

from rmdc.configs import rail
from rmdc.data_gen.rail import rectangles
from rmdc.errors import InputError
from rmdc.evidence.hashes import json_sha256
from rmdc.studies.rail import registry
from rmdc.studies.rail.data import Data
from rmdc.studies.rail.registry import Registry
from rmdc.studies.rail.settings import RailSettings
from rmdc.training import config as configs

TRACES = np.array([[3, 1, 6], [1, 6, 0], [8, 0, 0], [1, 6, 5]])
REGISTRY = Registry.of(TRACES, "0" * 64)


def load_rehashed(path, change=None, **layout):
    """What a careless or a faulty writer would leave: bad content under hashes that match it."""
    document = json.loads(REGISTRY.content)
    document["payload"] |= change or {}
    document["payload_sha256"] = json_sha256(document["payload"])
    path.write_text(json.dumps(document, **layout or dict(separators=(",", ":"))) + "\n")
    file_sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    return registry.load(path, file_sha256, document["payload_sha256"])


def test_it_counts_skeletons_whatever_the_order_of_the_traces(tmp_path):
    assert REGISTRY.skeletons == ((1, 6), (3, 1, 6), (8,)) and REGISTRY.counts == (2, 1, 1)
    assert Registry.of(TRACES[::-1], "0" * 64).content == REGISTRY.content
    assert REGISTRY.classes(np.array([[8, 1, 1], [1, 1, 6], [1, 6, 0]])).tolist() == [2, -1, 0]
    assert load_rehashed(tmp_path / "r.json") == REGISTRY


def test_a_missing_registry_fails_closed(tmp_path):
    with pytest.raises(InputError, match="missing"):
        registry.load(tmp_path / "r.json", **REGISTRY.hashes)


def test_any_mutated_byte_fails_closed(tmp_path):
    for index in range(len(REGISTRY.content)):
        content = bytearray(REGISTRY.content)
        content[index] ^= 1
        with pytest.raises(InputError, match="file SHA-256"):
            registry.parse(bytes(content), **REGISTRY.hashes, path=tmp_path)
        rehashed = REGISTRY.hashes | {"file_sha256": hashlib.sha256(content).hexdigest()}
        with pytest.raises(InputError):
            registry.parse(bytes(content), **rehashed, path=tmp_path)


def test_another_layout_is_not_canonical(tmp_path):
    with pytest.raises(InputError, match="not canonical"):
        load_rehashed(tmp_path / "r.json", indent=1)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (dict(skeletons=[[1, 6], [8], [3, 1, 6]]), "not canonical"),
        (dict(opcodes=["WRITE"]), "not canonical"),
        (dict(note=""), "not canonical"),
        (dict(skeletons=[[1, 6], [3, 1, 6], [9]]), "out of range"),
        (dict(skeletons=[[1, 6], [-1, 6], [8]]), "out of range"),
        (dict(skeletons=[[True, 6], [3, 1, 6], [8]]), "out of range"),
        (dict(skeletons=[[1, 6], [], [8]]), "out of range"),
        (dict(steps=2), "out of range"),
        (dict(counts=[3, 1, 0]), "out of range"),
        (dict(skeletons=[[1, 6], [8], [8]]), "inconsistent"),
        (dict(skeletons=[[1, 6], [3, 1], [8]]), "inconsistent"),
        (dict(skeletons=[[1, 6], [6, 6], [8]]), "inconsistent"),
        (dict(counts=[2, 2]), "inconsistent"),
        (dict(episodes=5), "inconsistent"),
        (dict(skeletons=7), "not a registry"),
    ],
)
def test_a_faulty_registry_fails_closed_though_its_hashes_match(tmp_path, change, fault):
    with pytest.raises(InputError, match=fault):
        load_rehashed(tmp_path / "r.json", change)


def test_a_config_binds_the_registry_to_its_hashes_and_its_training_traces(tmp_path):
    def data(**bound):
        changes = {f"registry.{name}": value for name, value in bound.items()}
        config = configs.overridden(rail.get_config(), changes | {"data.train_size": 64})
        return Data(RailSettings.read(config))

    own, path = data().registry, tmp_path / "r.json"
    path.write_bytes(own.content)
    assert data(path=str(path), **own.hashes).registry == own
    held_out = rectangles.generate(data().sizes, 0, "test", 64)
    other = Registry.of(held_out.truth.program.opcode, own.train_sha256)
    path.write_bytes(other.content)
    for bound, fault in [
        (dict(path=str(path)), "needs registry.file_sha256"),
        (dict(path=str(path), **other.hashes), "inconsistent with this run's training traces"),
        (dict(payload_sha256=other.hashes["payload_sha256"]), "payload SHA-256"),
    ]:
        with pytest.raises(InputError, match=fault):
            data(**bound).registry  # noqa: B018
