"""How a package joins the product: by having a module with a known name, at any depth."""

from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

_PACKAGE = Path(__file__).parents[1]


@cache
def modules_named(
    name: Literal["api", "commands", "kind", "listeners", "models", "pages", "tasks"],
) -> list[ModuleType]:
    folders = sorted(path.parent.relative_to(_PACKAGE) for path in _PACKAGE.rglob(f"{name}.py"))
    return [import_module(".".join(("skysieve", *folder.parts, name))) for folder in folders]
