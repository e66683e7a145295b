import os
import stat

import pytest
from synthetic_data import write_file

from mabsa_tf import MabsaError
from mabsa_tf.utils.files import lock_path, write_atomically


def test_failed_write_keeps_the_file(tmp_path):
    path = write_file(tmp_path / "a.txt", "before")
    with pytest.raises(ZeroDivisionError), write_atomically(path) as temporary_path:
        temporary_path.write_text(str(1 / 0))
    assert [one.read_text() for one in tmp_path.iterdir()] == ["before"]


def test_write_keeps_mode_and_symlink(tmp_path):
    target, link = write_file(tmp_path / "a.txt", "before"), tmp_path / "link.txt"
    target.chmod(0o640)
    link.symlink_to(target)
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("after")
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (True, "after", 0o640)


def test_lock_excludes_a_second_writer(tmp_path):
    with lock_path(tmp_path / "a"), pytest.raises(MabsaError, match="Another run"), lock_path(tmp_path / "a"):
        pass
    assert not list(tmp_path.iterdir())


def test_lock_is_released_where_an_open_file_cannot_be_unlinked(tmp_path, monkeypatch):
    def unlink_as_on_windows(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "unlink", unlink_as_on_windows)
    acquired_count = 0
    for _ in range(2):
        with lock_path(tmp_path / "a"):
            acquired_count += 1
    assert acquired_count == 2
