import shutil
import subprocess

import pytest

from rmdc.evidence import checksums


@pytest.fixture
def sealed(tmp_path):
    (tmp_path / "checkpoints/2").mkdir(parents=True)
    for name in ("report.json", "checkpoints/2/_METADATA", "it's $(a) é.txt", ".lock"):
        (tmp_path / name).write_text(name)
    checksums.seal(tmp_path)
    return tmp_path


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="no sha256sum on PATH")
def test_sha256sum_accepts_the_seal(sealed):
    checked = subprocess.check_output(["sha256sum", "--strict", "-c", "SHA256SUMS"], cwd=sealed)
    assert checked.count(b": OK") == 3


def test_a_flip_of_any_byte_of_the_seal_is_caught(sealed):
    path = sealed / checksums.FILE_NAME
    whole = path.read_bytes()
    assert checksums.faults(sealed) == []
    for at in range(len(whole)):
        for bits in (0x01, 0x20):
            path.write_bytes(whole[:at] + bytes([whole[at] ^ bits]) + whole[at + 1 :])
            assert checksums.faults(sealed), (at, bits)


def test_missing_added_and_unlisted_files_are_named(sealed):
    (sealed / "report.json").rename(sealed / "other.json")
    assert checksums.faults(sealed, required=["weights"]) == [
        f"{sealed}/other.json is not listed in SHA256SUMS",
        f"{sealed}/report.json is missing",
        f"{sealed}/weights is missing",
    ]
