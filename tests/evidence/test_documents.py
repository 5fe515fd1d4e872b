import os

import pytest

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import documents


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "report.json"
    storage.write(path, b"old")

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*report.json"):
        patch.setattr(os, "fsync", full)
        storage.write(path, b"new")
    assert {p.name: p.read_bytes() for p in tmp_path.iterdir()} == {"report.json": b"old"}


def test_a_document_reads_back(tmp_path):
    document = {"format_version": 2, "text": "é\n"}
    storage.write(tmp_path / "a.json", documents.to_json(document))
    assert documents.read_versioned(tmp_path / "a.json", 2) == document


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format_version": 3}', "has format 3"),
        (b'{"format_version": "1"}', "not written by rmdc"),
        (b"[1]", "not written by rmdc"),
        (b'{"format_ver', "not valid JSON"),
        (b"\x80", "not valid JSON"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match=f"a.json .*{message}"):
        documents.read_versioned(tmp_path / "a.json", 2)
