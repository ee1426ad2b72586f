"""The kinds of item. Nothing outside this package asks which kind it has."""

from skysieve.errors import Refused
from skysieve.kinds.contract import Kind
from skysieve.kinds.cutouts import Cutouts
from skysieve.kinds.images import Images
from skysieve.kinds.orbits import Orbits
from skysieve.projects.models import Project

KINDS: dict[str, Kind] = {"cutout": Cutouts(), "image": Images(), "orbit": Orbits()}


def kind_of(project: Project) -> Kind:
    if project.kind not in KINDS:
        raise Refused(f"This version of SkySieve cannot read {project.kind}s.")
    return KINDS[project.kind]
