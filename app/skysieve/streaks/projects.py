"""Which projects these features are for."""

from skysieve.ensembles.training import families_by_recipe
from skysieve.errors import Refused
from skysieve.projects.models import Project
from skysieve_ml.streaks.recipes import FAMILIES


def require_streaks(project: Project) -> None:
    if not project.ensemble_id or families_by_recipe(project).get("paper") != FAMILIES:
        raise Refused(f"{project.name} has no streak ensemble.")
