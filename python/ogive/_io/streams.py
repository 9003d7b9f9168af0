"""Where a model, a report or an export is written, and where a model is read from."""

import errno
import io
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

type PathOrFile = str | os.PathLike[str] | IO[bytes]

# How the system refuses a new file, its attributes or its renaming, though the old one is writable.
_REFUSALS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EINVAL, errno.ENOTSUP)
_OWNER_ONLY = 0o600


def _check_binary(file: Any, method: str, mode: str) -> None:
    if not hasattr(file, method):
        raise TypeError(f"expected a path or an open binary file, not {type(file).__name__}")
    # The wrappers in `tempfile` and `codecs` are no TextIOBase, but have an encoding.
    if isinstance(file, io.TextIOBase) or getattr(file, "encoding", None):
        raise TypeError(
            f"the file is open as text; open it with mode {mode!r}, or use an io.BytesIO"
        )


@contextmanager
def reading(source: PathOrFile) -> Iterator[IO[bytes]]:
    """A path, opened; or an open file, which stays open."""
    if isinstance(source, str | bytes | os.PathLike):
        with open(source, "rb") as file:
            yield file
    else:
        _check_binary(source, "read", "rb")
        yield source


def read_up_to(file: IO[bytes], size: int) -> bytes:
    """Fewer bytes only at the file's end. An unbuffered pipe gives what it has at the moment."""
    content = b""
    while len(content) < size and (more := file.read(size - len(content))):
        content += more
    return content


def write(destination: PathOrFile, content: bytes) -> None:
    """To an open binary file, which stays open, or to a path.

    A path ends up as `open(path, "wb")` would leave it. Where a new file can stand in for the old
    one in every way, the change is also atomic.
    """
    if not isinstance(destination, str | bytes | os.PathLike):
        _check_binary(destination, "write", "wb")
        _write_all(destination, content)
        return
    try:
        _write_path(os.fsdecode(destination), content)
    except OSError as error:
        # The user's path, and not the draft's.
        raise OSError(error.errno, error.strerror, os.fspath(destination)) from error


def _write_all(file: IO[bytes], content: bytes) -> None:
    if isinstance(file, io.RawIOBase):
        # An unbuffered file may take only a part at a time.
        rest = memoryview(content)
        while rest:
            if (count := file.write(rest)) is None:
                raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
            rest = rest[count:]
    else:
        file.write(content)
        if hasattr(file, "flush"):
            file.flush()


def _without_truncating(path: str, flags: int) -> int:
    return os.open(path, flags & ~(os.O_CREAT | os.O_TRUNC))


def _write_path(path: str, content: bytes) -> None:
    target = Path(os.path.realpath(path))
    try:
        # Opening it lets the system judge the permission, which a rename would pass over.
        file = open(path, "wb", opener=_without_truncating)  # noqa: SIM115
    except FileNotFoundError:
        _replace(target, content, old=None)
        return
    with file:
        old = os.fstat(file.fileno())
        if not stat.S_ISREG(old.st_mode):
            file.write(content)
            return
    # Any other name for the file would keep the old content.
    if old.st_nlink == 1:
        try:
            _replace(target, content, old)
            return
        except OSError as error:
            if error.errno not in _REFUSALS:
                raise
    _overwrite(path, content)


def _replace(target: Path, content: bytes, old: os.stat_result | None) -> None:
    """Whatever happens, the target holds its old content or the new, whole."""
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")

    def privately(path: str, flags: int) -> int:
        return os.open(path, flags, _OWNER_ONLY)

    try:
        with open(draft, "xb", opener=privately if old else None) as file:
            if old:
                _copy_access(target, old, file.fileno())
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_access(target: Path, old: os.stat_result, draft: int) -> None:
    """The owner, the group, the mode and the extended attributes, which hold any access list."""
    new = os.fstat(draft)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        os.fchown(draft, old.st_uid, old.st_gid)
    wanted = _attributes(target)
    inherited = _attributes(draft)
    for name in inherited.keys() - wanted.keys():
        os.removexattr(draft, name)
    for name, value in wanted.items() - inherited.items():
        os.setxattr(draft, name, value)
    if hasattr(os, "fchmod"):
        os.fchmod(draft, stat.S_IMODE(old.st_mode))


def _attributes(file: Path | int) -> dict[str, bytes]:
    try:
        names = os.listxattr(file)
    except AttributeError, OSError:
        # This system, or this file system, has none.
        return {}
    return {name: os.getxattr(file, name) for name in names}


def _overwrite(path: str, content: bytes) -> None:
    """In place. The file grows first, so that a full disk leaves the old content as it was."""
    with open(path, "wb", buffering=0, opener=_without_truncating) as file:
        old_size = file.seek(0, os.SEEK_END)
        try:
            _write_all(file, content[old_size:])
        except OSError:
            file.truncate(old_size)
            raise
        file.seek(0)
        _write_all(file, content[:old_size])
        file.truncate(len(content))
        os.fsync(file.fileno())
