"""Bearer tokens."""

import hashlib
import hmac
import secrets
from collections.abc import Callable

Identify = Callable[[str], str | None]  # whose token this is, if anybody's


def new_token() -> str:
    return secrets.token_hex(24)


def digest(token: str) -> str:
    """What is stored of a token. Ours are too long to guess, so a fast hash will do."""
    return hashlib.sha256(token.encode()).hexdigest()


def only(token: str, caller: str = "client") -> Identify:
    """Know one token."""
    known = token.encode()
    return lambda given: caller if hmac.compare_digest(given.encode(), known) else None
