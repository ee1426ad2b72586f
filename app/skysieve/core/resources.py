"""Where the templates, static files and migrations are."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the three folders inside the package; a checkout has them at its top.
_ROOT = _PACKAGE.parent.parent if _PACKAGE.parent.name == "app" else _PACKAGE

TEMPLATES = _ROOT / "templates"
STATIC = _ROOT / "static"
MIGRATIONS = _ROOT / "migrations"
