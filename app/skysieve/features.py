"""How a feature package joins the product: by having a module with a known name."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal


def modules_named(name: Literal["api", "commands", "models", "pages", "tasks"]) -> list[ModuleType]:
    paths = sorted(Path(__file__).parent.glob(f"*/{name}.py"))
    return [import_module(f"skysieve.{path.parent.name}.{name}") for path in paths]
