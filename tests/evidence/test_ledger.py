import pytest

from rmdc.errors import InputError
from rmdc.evidence import ledger


@pytest.fixture
def path(tmp_path):
    for number in range(3):
        with ledger.locked(tmp_path) as book:
            before = book.path.read_bytes() if number else b""
            book.append("verdict", f"gate {number}", {"at_least": 0.5})
            assert book.path.read_bytes().startswith(before)
    return book.path


def test_entries_read_back(path):
    assert [entry["at_least"] for entry in ledger.Ledger(path.parent).find("verdict")] == [0.5] * 3
    assert len(ledger.Ledger(path.parent).find("verdict", "gate 1")) == 1


def test_a_flip_of_any_byte_is_caught(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(InputError, match="is altered: line"):
            ledger.Ledger(path.parent)


@pytest.mark.parametrize("kept", [(1, 2), (0, 2), (0, 2, 1), (0, 1, 1)])
def test_removed_moved_and_repeated_lines_are_caught(path, kept):
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[index] for index in kept))
    with pytest.raises(InputError, match="is altered"):
        ledger.Ledger(path.parent)
