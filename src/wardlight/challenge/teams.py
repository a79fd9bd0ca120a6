"""Teams and their tokens."""

import unicodedata

from wardlight.base.errors import InputError, suggestion
from wardlight.challenge.store import Transaction
from wardlight.web import digest, new_token

BY_HOST = "(host)"  # ends the names of the final report's models that no team entered
_LONGEST_NAME = 60


def find(state: Transaction, name: str) -> int | None:
    """Case and spacing do not make another team."""
    number: int | None = state.value("SELECT id FROM teams WHERE folded = ?", _folded(name))
    return number


def named(state: Transaction, name: str) -> int:
    if (number := find(state, name)) is None:
        known = [row["name"] for row in state.rows("SELECT name FROM teams")]
        raise InputError(f"There is no team {name!r}. {suggestion(name, known) if known else ''}")
    return number


def add(state: Transaction, name: str) -> int:
    if find(state, name) is not None:
        raise InputError(f"There is already a team {name!r}.")
    name = " ".join(name.split())
    query = "INSERT INTO teams (name, folded) VALUES (?, ?) RETURNING id"
    state.log("added team", team=name)
    return int(state.value(query, name, _folded(name)))


def issue_token(state: Transaction, name: str) -> str:
    """It replaces any earlier one, and only its hash is kept."""
    token = new_token()
    _keep(state, name, digest(token), "issued token")
    return token


def revoke_token(state: Transaction, name: str) -> None:
    _keep(state, name, None, "revoked token")


def holder(state: Transaction, token: str) -> str | None:
    name: str | None = state.value("SELECT name FROM teams WHERE token_sha256 = ?", digest(token))
    return name


def _keep(state: Transaction, name: str, sha256: str | None, action: str) -> None:
    query = "UPDATE teams SET token_sha256 = ? WHERE id = ? RETURNING name"
    state.log(action, team=state.value(query, sha256, named(state, name)))


def _folded(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable() or name.endswith(BY_HOST):
        raise InputError(
            f"A team's name has 1 to {_LONGEST_NAME} printable characters and does not end in "
            f"{BY_HOST}, so it cannot be {name[: 2 * _LONGEST_NAME]!r}."
        )
    return unicodedata.normalize("NFKC", name).casefold()
