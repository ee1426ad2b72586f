"""What the person making the current request may see, for pages and endpoints."""

from skysieve.accounts.visitor import me
from skysieve.projects.models import Project
from skysieve.projects.visitor import my_roles
from skysieve.review.blindness import Viewer


def viewer_of(project: Project) -> Viewer:
    return Viewer(me(), project, my_roles()[project] == "lead")
