"""Copying a stranger's files: no link is followed, nothing lands outside, and size is bounded."""

import errno
import hashlib
import os
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

from wardlight.base.cache import sha256_of_file
from wardlight.base.errors import InputError

MOST_FILES, DEEPEST = 1_000_000, 64
OPEN = 0o755  # the sandbox's user may be another, and a private folder above keeps the rest out

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"


class TooLargeError(InputError):
    pass


@dataclass(frozen=True)
class Member:
    name: str
    kind: Literal["folder", "file", "link", "twin", "other"]  # a twin is a hard link
    size: int = 0
    target: str = ""
    open: Callable[[], Any] = bytes


def in_folder(folder: Path, prefix: str = "") -> Iterator[Member]:
    """In order of name."""
    _steps(prefix)
    for name in sorted(os.listdir(folder)):  # noqa: PTH208
        path, inner = folder / name, prefix + name
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            yield Member(inner, "folder")
            yield from in_folder(path, f"{inner}/")
        elif stat.S_ISREG(status.st_mode):
            yield Member(inner, "file", status.st_size, open=partial(open_plainly, path))
        elif stat.S_ISLNK(status.st_mode):
            yield Member(inner, "link", target=str(path.readlink()))


def in_tar(archive: tarfile.TarFile) -> Iterator[Member]:
    for each in archive:
        if each.isdir():
            yield Member(each.name, "folder")
        elif each.isreg():
            yield Member(each.name, "file", each.size, open=partial(archive.extractfile, each))
        elif each.issym() or each.islnk():
            yield Member(each.name, "link" if each.issym() else "twin", target=each.linkname)
        else:
            yield Member(each.name, "other", each.size)


def in_zip(archive: zipfile.ZipFile) -> Iterator[Member]:
    for each in archive.infolist():
        name = each.filename.replace("\\", "/")  # as PowerShell writes them
        # Python unpacks the other methods with no bound on memory.
        if each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it is not compressed with Deflate, the usual method of zip")
        if name.endswith("/"):
            yield Member(name, "folder")
        elif stat.S_ISLNK(each.external_attr >> 16):
            with archive.open(each) as target:
                yield Member(name, "link", target=os.fsdecode(target.read(4096)))
        else:
            yield Member(name, "file", each.file_size, open=partial(archive.open, each))


def open_plainly(path: Path) -> IO[bytes]:
    """Neither through a link nor waiting on a pipe."""
    return os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


class Tree:
    """A new folder, into which members are written. Pipes and devices are left out."""

    def __init__(self, root: Path, most_bytes: int) -> None:
        self.root, self._bytes_left, self._files_left = root, most_bytes, MOST_FILES
        _make_folder(root)

    def add(self, members: Iterable[Member], *, is_layer: bool = False) -> None:
        """An image's layer may also delete what earlier layers wrote."""
        fresh: set[Path] = set()
        for member in members:
            self._spend(member.size)
            if member.kind == "other" or (path := self._place(member.name)) == self.root:
                continue
            if is_layer and path.name == _OPAQUE:
                _clear(path.parent, fresh)
            elif is_layer and path.name.startswith(_WHITEOUT):
                hidden = path.name.removeprefix(_WHITEOUT)
                if hidden not in ("", ".", "..") and path.with_name(hidden) not in fresh:
                    _remove(path.with_name(hidden))
            else:
                self._write(member, path)
                fresh.update((path, *path.parents) if is_layer else ())

    def _spend(self, size: int) -> None:
        self._bytes_left -= max(size, 0)
        self._files_left -= 1
        if self._bytes_left < 0 or self._files_left < 0:
            raise TooLargeError(f"it is too large, or holds over {MOST_FILES:,} files")

    def _place(self, name: str) -> Path:
        """Where a member goes. The folders above it are made, and none of them is a link."""
        path = self.root
        for step in _steps(name):
            if path.is_symlink() or path.is_file():
                raise InputError(f"{name[:80]!r} lies under a link or a file")
            if not path.exists():
                self._spend(0)
                _make_folder(path)
            path /= step
        return path

    def _write(self, member: Member, path: Path) -> None:
        if member.kind == "folder" and is_folder(path):
            return
        _remove(path)
        if member.kind == "folder":
            _make_folder(path)
        elif member.kind == "link":
            path.symlink_to(member.target)
        elif member.kind == "twin":
            original = self._place(member.target)
            self._spend(original.lstat().st_size)  # as it will be read once for each name
            os.link(original, path, follow_symlinks=False)
        else:
            with member.open() as source, path.open("xb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
            path.chmod(OPEN)


def is_disk_full(error: Exception) -> bool:
    """Which is the host's fault, and not the files'."""
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def is_file(path: Path) -> bool:
    return not path.is_symlink() and path.is_file()


def sha256_of_tree(root: Path) -> str:
    """Of names and contents alone, so that it is the same however the files were packed."""
    digest = hashlib.sha256()
    for member in in_folder(root):
        content = sha256_of_file(root / member.name) if member.kind == "file" else member.target
        digest.update(ascii((member.name, member.kind, content)).encode())
    return digest.hexdigest()


def pack(root: Path, file: IO[bytes]) -> None:
    """As a tar archive that does not tell who made it."""

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(fileobj=file, mode="w|") as archive:
        archive.add(root, ".", filter=anonymous)


def _steps(name: str) -> tuple[str, ...]:
    steps = PurePosixPath(name.lstrip("/")).parts
    if ".." in steps:
        raise InputError(f"the path {name[:80]!r} leads outside it")
    if len(steps) > DEEPEST:
        raise InputError(f"its folders are over {DEEPEST} deep")
    return steps


def _make_folder(path: Path) -> None:
    path.mkdir()
    path.chmod(OPEN)


def _remove(path: Path) -> None:
    if is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _clear(folder: Path, kept: set[Path]) -> None:
    for path in list(folder.iterdir()):
        if path not in kept:
            _remove(path)
        elif is_folder(path):
            _clear(path, kept)
