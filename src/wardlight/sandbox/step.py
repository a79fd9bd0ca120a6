"""One script of an entry, what it is shown, and the watch that is kept while it runs."""

import os
import re
import select
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wardlight.sandbox.entry import Entry
from wardlight.sandbox.failures import EntryError, Failure
from wardlight.sandbox.settings import Sandbox, size

NOBODY = 65533  # the user that root's entries run as, whom no system gives out
CARRIED = ("/model", "/scratch")  # from training to scoring, as in the DREAM Challenge
KEPT = (*CARRIED, "/output")
WRITABLE = (*KEPT, "/tmp", "/dev/shm")
TRAINED = "/.trained"  # holds the carried folders, which each scoring copies

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_VARIABLE = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_GLANCE = 0.05  # seconds between looks at what an entry uses


class Log:
    """The start and the end of what was printed."""

    def __init__(self, most_bytes: int) -> None:
        self._half, self._kept, self._dropped = most_bytes // 2, bytearray(), 0

    def add(self, printed: bytes) -> None:
        self._kept += printed
        if (excess := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + excess]
            self._dropped += excess

    def __str__(self) -> str:
        gap = f"\n[{self._dropped:,} bytes left out]\n".encode() if self._dropped else b""
        kept = self._kept[: self._half] + gap + self._kept[self._half :]
        return printable(kept.decode(errors="replace"))


@dataclass(frozen=True)
class Step:
    entry: Entry
    script: str
    shown: Mapping[str, Path]  # the folders that it may read, by their places inside
    sandbox: Sandbox
    seconds: float
    log: Log
    work: Path

    @property
    def mounts(self) -> dict[str, Path]:
        app = {"/app": self.entry.files} if self.entry.form == "folder" else {}
        return {place: path.resolve() for place, path in {**app, **self.shown}.items()}

    def command(self, first_on_path: str = "") -> list[str]:
        """It starts on a line of input, so never if the host died while it was being set up."""
        start = self.entry.about.start
        path = f"{first_on_path}:{_PATH}" if first_on_path else _PATH
        variables = [f"PATH={path}", "HOME=/tmp", "LANG=C.UTF-8", "USER=entry"]
        variables.append("OMP_WAIT_POLICY=PASSIVE")  # threads that spin stall on shared cores
        variables += filter(_VARIABLE.match, start.variables or ())
        copy = f"cp -R {TRAINED}/* / && " if TRAINED in self.shown else ""
        script = f'read -r && {copy}cd "$1" && exec bash /app/{self.script} </dev/null'
        folder = start.folder or "/app"
        return ["/usr/bin/env", "-i", *variables, "bash", "-c", script, "bash", folder]

    def error(self, failure: Failure) -> EntryError:
        limits = self.sandbox
        passed = {
            Failure.TIME: f"ran for longer than {limits.time}",
            Failure.MEMORY: f"used over {limits.memory} of memory",
            Failure.PROCESSES: f"had over {limits.processes:,} processes and threads at once",
            Failure.DISK: f"wrote over {limits.disk}, or too many files",
        }
        return EntryError(failure, f"{self.script} {passed[failure]}.")

    def watch(self, process: subprocess.Popen[bytes], excess: Callable[[], Failure | None]) -> None:
        """Let it start, and log what it prints until it ends. The caller stops it on an error."""
        assert process.stdin
        assert process.stdout
        pipe, due = process.stdout.fileno(), time.monotonic()
        deadline, waiting = due + self.seconds, select.poll()
        waiting.register(pipe, select.POLLIN)
        with suppress(BrokenPipeError):  # it has ended already, and its status says how
            process.stdin.write(b"\n")
        while True:
            if (now := time.monotonic()) >= due:
                if failure := Failure.TIME if now > deadline else excess():
                    raise self.error(failure)
                due = time.monotonic() + _GLANCE
            if waiting.poll(1000 * _GLANCE):
                if printed := os.read(pipe, 2**16):
                    self.log.add(printed)
                elif _has_ended(process):
                    break
        if failure := excess():
            raise self.error(failure)

    def check_status(self, status: int) -> None:
        if status:
            raise EntryError(Failure.CRASHED, f"{self.script} ended with status {status}.")

    @property
    def disk(self) -> int:
        return size(self.sandbox.disk)


def started(
    command: list[str], passed: tuple[int, ...] = (), env: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """In a session of its own, so that it has no terminal."""
    return subprocess.Popen(
        command,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=passed,
        start_new_session=True,
        env=env,
    )


def printable(text: str) -> str:
    """Without what a terminal would obey."""
    return _CONTROL.sub("", text)


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    try:
        process.wait(_GLANCE)
    except subprocess.TimeoutExpired:
        return False
    return True
