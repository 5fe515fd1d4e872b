import pytest

from rmdc.cli.output import open_output
from rmdc.errors import InputError


@pytest.fixture
def existing(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    path.chmod(0o640)
    return path


@pytest.mark.parametrize("error", [InputError, KeyboardInterrupt])
def test_an_error_leaves_the_old_file_and_nothing_else(existing, error):
    with pytest.raises(error), open_output(existing) as stream:
        stream.write(b"new")
        raise error
    assert (list(existing.parent.iterdir()), existing.read_text()) == ([existing], "old")


def test_the_file_changes_at_the_end_and_keeps_its_links_and_mode(existing):
    link = existing.with_name("link")
    link.symlink_to(existing)
    with open_output(link) as stream:
        stream.write(b"new")
        stream.flush()
        assert existing.read_text() == "old"
    assert link.is_symlink()
    assert (existing.read_text(), existing.stat().st_mode & 0o777) == ("new", 0o640)


def test_an_input_is_refused_under_any_name(existing):
    other = existing.with_name("other")
    other.hardlink_to(existing)
    with (
        pytest.raises(InputError, match="also an input"),
        open_output(other, ["." * 625, existing]),
    ):
        pass


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="absent/out"), open_output(tmp_path / "absent/out"):
        pass
