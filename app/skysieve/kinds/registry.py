"""The kinds of item. Each registers itself, in its package's `kind.py`."""

from functools import lru_cache
from operator import attrgetter

import orjson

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


def offered_kinds() -> list[Kind]:
    """The kinds that people can make projects of."""
    return [kind for kind in every_kind() if kind.title]


def kind_titled(title: str) -> Kind:
    kinds = {kind.title: kind for kind in offered_kinds()}
    if title not in kinds:
        raise Refused(f"A new project's kind is {' or '.join(kinds)}.")
    return kinds[title]


def kind_of(project: Project) -> Kind:
    """The project's kind with its settings. Equal settings give the same object, which caches can key on."""
    kind = kind_named(project.kind)
    return _configured(kind, orjson.dumps(project.settings)) if project.settings else kind


@lru_cache(maxsize=256)
def _configured(kind: Kind, settings: bytes) -> Kind:
    return kind.configured(orjson.loads(settings))


def mapping_target() -> Kind:
    """The kind whose default project other projects can train, by mapping their classes onto its words."""
    return next(kind for kind in every_kind() if kind.learns_from_mapped_projects)
