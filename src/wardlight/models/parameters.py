"""Settings that are passed on to a library or a server."""

import json
from contextlib import suppress
from typing import Annotated, Any

from pydantic import AfterValidator

WORDS = {"True": True, "False": False, "None": None}


def _typed(value: Any) -> Any:
    """A study file's values arrive as text; libraries want numbers, truth values and None."""
    if isinstance(value, dict):
        return {_typed(key): _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item) for item in value]
    if isinstance(value, str):
        for parse in (WORDS.__getitem__, json.loads, float):
            with suppress(KeyError, ValueError):
                return parse(value)
    return value


Parameters = Annotated[dict[str, Any], AfterValidator(_typed)]
