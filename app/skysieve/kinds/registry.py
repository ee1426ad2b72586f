"""The kinds of item. Each registers itself, in its package's `kind.py`."""

from operator import attrgetter

from skysieve.core.errors import Refused
from skysieve.core.features import modules_named
from skysieve.kinds.contract import Kind
from skysieve.projects.models import Project

_KINDS: dict[str, Kind] = {}


def register_kind(kind: Kind) -> None:
    _KINDS[kind.name] = kind


def every_kind() -> list[Kind]:
    modules_named("kind")
    return sorted(_KINDS.values(), key=attrgetter("order"))


def kind_named(name: str) -> Kind:
    modules_named("kind")
    if name not in _KINDS:
        raise Refused(f"This version of SkySieve cannot read {name}s.")
    return _KINDS[name]


def kind_of(project: Project) -> Kind:
    return kind_named(project.kind)


def mapping_target() -> Kind:
    """The kind whose default project other projects can train, by mapping their classes onto its words."""
    return next(kind for kind in every_kind() if kind.learns_from_mapped_projects)
