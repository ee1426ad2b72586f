from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import User
from skysieve.accounts.services import get_user
from skysieve.core.errors import NotFound, Refused
from skysieve.projects.models import ROLES, Member, Project


def get_project(session: Session, name: str) -> Project:
    project = session.scalar(sa.select(Project).where(Project.name == name))
    if not project:
        raise NotFound(f"There is no project called {name}.")
    return project


def roles_of(session: Session, user: User) -> dict[Project, str]:
    """The user's projects, oldest first. An admin leads them all."""
    if user.is_admin:
        return dict.fromkeys(session.scalars(sa.select(Project).order_by(Project.id)), "lead")
    query = sa.select(Project, Member.role).join(Member).where(Member.user_id == user.id)
    return {project: role for project, role in session.execute(query.order_by(Project.id))}


def list_members(session: Session, project: Project) -> Sequence[Member]:
    return session.scalars(
        sa.select(Member).where(Member.project_id == project.id).order_by(Member.user_id)
    ).all()


def set_member(session: Session, project: Project, name: str, role: str) -> None:
    if role not in ROLES:
        raise Refused(f"A member's role is {' or '.join(ROLES)}.")
    user = get_user(session, name)
    session.merge(Member(project_id=project.id, user_id=user.id, role=role))
    audit(session, f"made {user.name} a {role} of {project.name}")


def remove_member(session: Session, project: Project, name: str) -> None:
    """Take a person off a project. Their labels stay."""
    user = get_user(session, name)
    session.execute(sa.delete(Member).where(Member.project_id == project.id, Member.user_id == user.id))
    audit(session, f"removed {user.name} from {project.name}")
