"""Why a request was not met, and how a fault is told without a patient's data."""

import logging
import traceback

logger = logging.getLogger("wardlight.serve")


class RefusedError(Exception):
    """The message is for the sender alone, since it may quote what was sent."""

    status = 422

    @property
    def detail(self) -> str:
        """Fit for UTF-8, whatever it quotes."""
        return str(self).encode(errors="replace").decode()


class MalformedError(RefusedError):
    status = 400


class UnknownError(RefusedError):
    status = 404


class ConflictError(RefusedError):
    status = 409


class TooLargeError(RefusedError):
    status = 413


class UnscoredNoteError(RefusedError):
    """The note was stored, with the reason that it has no score."""


class UnavailableError(RefusedError):
    """Nothing was stored, and the same request may succeed later."""

    status = 503


class BusyError(UnavailableError):
    pass


def report(doing: str, error: BaseException) -> None:
    """Its type and place, but never its message."""
    name = getattr(error, "sqlite_errorname", None) or type(error).__name__
    places = "".join(traceback.format_tb(error.__traceback__, limit=-4))
    logger.error("%s while %s\n%s", name, doing, places.rstrip())
