"""Where `save`, `report` and the exports write, and what they leave as it was."""

import errno
import io
import os
import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import ogive
import pytest
from numpy.testing import assert_array_equal
from ogive import export
from ogive._io import streams
from samples import base_data

X, Y = base_data(60)
MODEL = ogive.NeuralRegressor((), random_state=0).fit(X[:, :1], Y)
NOBODY = 65534
WRITERS = {
    "save": MODEL.save,
    "report": lambda to: MODEL.report(to, X[:, :1], Y),
    **{name: lambda to, name=name: getattr(export, name)(MODEL, to) for name in export.__all__},
}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs owners, links and pipes")
as_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="needs two users")


def saved():
    MODEL.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def path():
    """An old file, in a folder that any user can reach and write."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        (path := Path(folder, "model")).write_bytes(b"old")
        yield path


@contextmanager
def unprivileged():
    """Permissions do not bind root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@on_linux
@pytest.mark.parametrize("name", WRITERS)
def test_every_writer_takes_an_open_file_and_refuses_a_read_only_one(name, path):
    WRITERS[name](file := io.BytesIO())
    assert len(file.getvalue()) > 100
    path.chmod(0o444)
    with unprivileged(), pytest.raises(PermissionError, match=str(path)):
        WRITERS[name](path)
    assert path.read_bytes() == b"old"


def test_open_files_are_used_from_their_position_and_stay_open(path):
    with path.open("a+b", buffering=0) as file:
        MODEL.save(file)
        file.seek(len(b"old"))
        assert_array_equal(ogive.load(file).predict(X[:, :1]), MODEL.predict(X[:, :1]))
        assert not file.closed


@pytest.mark.parametrize("call", [MODEL.save, ogive.load])
def test_a_text_file_is_refused(call):
    with tempfile.NamedTemporaryFile("w+") as wrapped:
        for file in (io.StringIO(), wrapped):
            with pytest.raises(TypeError, match="open as text"):
                call(file)
    with pytest.raises(TypeError, match="a path or an open binary file, not NoneType"):
        call(None)


@as_root
@pytest.mark.parametrize("is_privileged", [True, False])
def test_the_owner_group_and_mode_stay(path, is_privileged):
    os.chown(path, 1234, 5678)
    path.chmod(0o646)
    before = path.stat()
    if is_privileged:
        MODEL.save(path)
    else:
        with unprivileged():
            MODEL.save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (1234, 5678, before.st_mode)
    assert (after.st_ino != before.st_ino) == is_privileged
    assert path.read_bytes() == saved()
    assert list(path.parent.iterdir()) == [path]


@on_linux
def test_extended_attributes_stay(path):
    try:
        os.setxattr(path, "user.team", b"pricing")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    MODEL.save(path)
    assert os.getxattr(path, "user.team") == b"pricing"


@on_linux
@pytest.mark.parametrize("old_size", [3, 1_000_000])
def test_a_hard_link_gets_the_new_content(path, old_size):
    path.write_bytes(bytes(old_size))
    os.link(path, other := path.with_name("other"))
    MODEL.save(path)
    assert other.read_bytes() == path.read_bytes() == saved()


@on_linux
def test_a_full_disk_leaves_a_linked_file_whole(path, monkeypatch):
    def fill_the_disk(file, content):
        file.write(content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    os.link(path, path.with_name("other"))
    monkeypatch.setattr(streams, "_write_all", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        MODEL.save(path)
    assert path.read_bytes() == b"old"


@on_linux
def test_a_writable_file_in_a_read_only_folder(path):
    path.chmod(0o666)
    path.parent.chmod(0o555)
    with unprivileged():
        MODEL.save(path)
        with pytest.raises(PermissionError):
            MODEL.save(path.with_name("new"))
    assert path.read_bytes() == saved()


@on_linux
def test_a_named_pipe_is_written_into(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        MODEL.save(pipe)
        assert received.result() == saved()
    assert stat.S_ISFIFO(pipe.stat().st_mode)
