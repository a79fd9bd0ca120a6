"""FHIR JSON that is validated as it is read, so an element that is never read may be invalid.

The library's primitive types are those of R4B, which left them as they are in R4.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Self

from fhir.resources.R4B.fhirtypes import Base64BinaryType, DateTimeType, IdType, InstantType
from pydantic import TypeAdapter, ValidationError

from wardlight.serve.faults import MalformedError

_OBJECT = TypeAdapter(dict[str, Any])
_ARRAY = TypeAdapter(list[Any])
_STRING = TypeAdapter(str)
_ID: TypeAdapter[str] = TypeAdapter(IdType)
_BINARY: TypeAdapter[bytes] = TypeAdapter(Base64BinaryType)
_INSTANT: TypeAdapter[object] = TypeAdapter(InstantType)
_DATE_TIME: TypeAdapter[object] = TypeAdapter(DateTimeType)


@dataclass(frozen=True)
class Element:
    """A JSON object at `path`. It is false if it is absent or empty.

    Each getter raises `MalformedError`, naming the path, if the child has the wrong type.
    """

    content: dict[str, Any]
    path: str

    def __bool__(self) -> bool:
        return bool(self.content)

    def get_child(self, name: str) -> Self:
        return self._make_child(self.content.get(name), name)

    def iter_children(self, name: str) -> Iterator[Self]:
        for index, value in enumerate(self._validate(_ARRAY, self.content.get(name), name) or ()):
            yield self._make_child(value, f"{name}.{index}")

    def get_string(self, name: str) -> str:
        return self._validate(_STRING, self.content.get(name), name) or ""

    def get_id(self) -> str | None:
        return self._validate(_ID, self.content.get("id"), "id")

    def get_binary(self, name: str) -> bytes | None:
        return self._validate(_BINARY, self.content.get(name), name)

    def get_instant(self, name: str) -> datetime | None:
        """Return None for a leap second, which the library leaves as a string."""
        value = self._validate(_INSTANT, self.content.get(name), name)
        return value if isinstance(value, datetime) else None

    def get_datetime(self, name: str) -> datetime | None:
        """Return None for a year or a month, and midnight for a day."""
        value = self._validate(_DATE_TIME, self.content.get(name), name)
        if isinstance(value, datetime):
            return value
        return datetime(value.year, value.month, value.day) if isinstance(value, date) else None

    def _make_child(self, value: object, name: str) -> Self:
        return type(self)(self._validate(_OBJECT, value, name) or {}, f"{self.path}.{name}")

    def _validate[T](self, adapter: TypeAdapter[T], value: object, name: str) -> T | None:
        try:
            return None if value is None else adapter.validate_python(value)
        except ValidationError as error:
            message = error.errors(include_input=False)[0]["msg"]
        except Exception:  # the library's validators assume that the JSON type is right
            message = "Input has the wrong JSON type"
        raise MalformedError(f"{self.path}.{name}: {message}")
