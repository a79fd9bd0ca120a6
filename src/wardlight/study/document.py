"""A YAML file as plain values, with the line of each."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from wardlight.base.decoding import decode_text
from wardlight.base.errors import InputError

Place = tuple[str | int, ...]  # the keys and list positions that lead to a value

UNFILLED = "FILL_IN"
_STUDY = "study file"
_NOTHING = ("", "~", "null")
_MOST_BYTES = 1_000_000
_MOST_VALUES = 100_000  # aliases can expand a few lines into billions of values
_MOST_CHARACTERS = 5_000_000
_MOST_DEPTH = 20
_TOO_DEEP = f"this is nested more than {_MOST_DEPTH} deep. Check its brackets and aliases."


@dataclass
class Document:
    """Every scalar is text as typed, so `No`, `007` and `1.10` survive; the schema gives types."""

    path: Path
    content: object = None
    lines: dict[Place, int] = field(default_factory=dict)
    _characters: int = 0

    @classmethod
    def read(cls, path: Path, what: str = _STUDY) -> Self:
        document = cls(path)
        root = _compose(path, what)
        document.content = document._convert(root, (), root)
        return document

    def locate(self, place: Sequence[str | int]) -> str:
        """The file and the line of this place, or of the nearest section that holds it."""
        while place and tuple(place) not in self.lines:
            place = place[:-1]
        return f"{self.path}, line {self.lines[tuple(place)]}" if place else str(self.path)

    def keys(self, place: Place) -> list[str]:
        """All that a section has, even those that `content` lacks for want of a value."""
        return [str(each[-1]) for each in self.lines if each and each[:-1] == place]

    def _convert(self, node: Node, place: Place, start: Node) -> object:
        self.lines[place] = start.start_mark.line + 1
        self._characters += sum(len(n.value) for n in {node, start} if isinstance(n, ScalarNode))
        if len(self.lines) > _MOST_VALUES or self._characters > _MOST_CHARACTERS:
            raise InputError(
                f"{self.locate(place[:1])}: this expands into too many values. "
                "Write it without aliases (*name) that repeat each other."
            )
        if len(place) > _MOST_DEPTH:
            raise InputError(f"{self.locate(place[:1])}: {_TOO_DEEP}")
        if isinstance(node, MappingNode):
            return self._mapping(node, place)
        if isinstance(node, SequenceNode):
            return [self._convert(item, (*place, i), item) for i, item in enumerate(node.value)]
        return self._scalar(node, place)

    def _mapping(self, node: MappingNode, place: Place) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in node.value:
            where = f"{self.path}, line {key.start_mark.line + 1}"
            if not isinstance(key, ScalarNode):
                raise InputError(f"{where}: a key must be a name. Put it in quotes.")
            if key.value == "<<" and not key.style:
                raise InputError(f"{where}: YAML 1.2 has no merge key (<<). Write the keys out.")
            if (name := _whole(key.value)) in mapping:
                first = self.lines[(*place, name)]
                raise InputError(f"{where}: {name!r} is also on line {first}. Keep one.")
            mapping[name] = self._convert(value, (*place, name), key)
        # A key with nothing after it, such as a list that was commented out, keeps its default.
        return {key: value for key, value in mapping.items() if value is not None}

    def _scalar(self, node: Node, place: Place) -> str | None:
        if isinstance(node, ScalarNode) and node.style:
            return _whole(node.value)
        if node.value == UNFILLED:
            raise InputError(
                f"{self.locate(place)}: {dotted(place)} is still {UNFILLED}. "
                "Replace that with your choice; the comment above it lists candidates."
            )
        return None if node.value in _NOTHING else str(node.value)


def dotted(place: Sequence[str | int]) -> str:
    return ".".join(key for key in place if isinstance(key, str))


def _whole(text: str) -> str:
    """JSON escapes some characters in two halves, which ruamel.yaml leaves apart."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _compose(path: Path, what: str) -> Node:
    text = _read_text(path, what)
    yaml = YAML(typ="base", pure=True)
    yaml.max_depth = 2 * _MOST_DEPTH
    try:
        root: Node | None = yaml.compose(text)
    except MaxDepthExceededError as error:
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {_TOO_DEEP}") from None
    except MarkedYAMLError as error:
        raise InputError(_syntax_error(path, text, error)) from None
    except YAMLError, AssertionError, KeyError, ValueError, OverflowError:  # as of an escape
        raise InputError(f"{path} is not a {what}, which is plain text in YAML.") from None
    if root is None:
        raise InputError(f"{path} is empty, or holds only comments.")
    return root


def _read_text(path: Path, what: str) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from None
    if len(raw) <= _MOST_BYTES:
        with suppress(UnicodeError):
            return decode_text(raw).text
    start = " To start one from a table, run: wardlight init DATA" * (what == _STUDY)
    raise InputError(f"{path} is not a {what}, which is YAML text of at most 1 MB.{start}")


def _syntax_error(path: Path, text: str, error: MarkedYAMLError) -> str:
    mark = error.problem_mark
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    if "\t" in line:
        advice = "YAML does not allow tabs here. Use spaces."
    elif line.startswith("```"):
        advice = "Delete the lines of backticks, which were pasted with it."
    elif "\xa0" in text:
        advice = "The file has no-break spaces, as pasted text can. Retype them as plain spaces."
    elif "\\" in line:
        advice = "Put text with backslashes in 'single quotes', or use forward slashes."
    else:
        advice = "Check the indents and brackets, and put text with : # [ , or * in quotes."
    opened = error.context_mark
    since = f" ({error.context} from line {opened.line + 1})" if opened else ""
    return f"{path}, line {mark.line + 1}: {error.problem}{since}. {advice}"
