"""What our web services share: tokens, limits on size and rate, and the server."""

from wardlight.web.guard import Guard
from wardlight.web.rates import Rate
from wardlight.web.server import NO_TELEMETRY, Listener, bound, is_local
from wardlight.web.tokens import digest, new_token, only

__all__ = [
    "NO_TELEMETRY",
    "Guard",
    "Listener",
    "Rate",
    "bound",
    "digest",
    "is_local",
    "new_token",
    "only",
]
