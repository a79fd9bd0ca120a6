"""The package's own YAML files."""

from functools import cache
from importlib.resources import files
from typing import Any

from ruamel.yaml import YAML


@cache
def defined(name: str, package: str = "ehr") -> dict[str, Any]:
    text = (files(f"wardlight.{package}") / f"{name}.yaml").read_text("utf-8")
    return dict(YAML(typ="safe").load(text))
