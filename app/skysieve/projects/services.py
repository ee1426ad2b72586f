from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import User
from skysieve.accounts.services import get_user
from skysieve.core.errors import Conflict, NotFound, Refused
from skysieve.projects.models import IS_IN_USE, ROLES, Member, Project


def get_project(session: Session, name: str) -> Project:
    project = session.scalar(sa.select(Project).where(Project.name == name, IS_IN_USE))
    if not project:
        raise NotFound(f"There is no project called {name}.")
    return project


def list_projects(session: Session) -> Sequence[Project]:
    return session.scalars(sa.select(Project).where(IS_IN_USE).order_by(Project.id)).all()


def roles_of(session: Session, user: User) -> dict[Project, str]:
    """The user's projects, oldest first. An admin leads them all."""
    if user.is_admin:
        return dict.fromkeys(list_projects(session), "lead")
    return own_roles_of(session, user)


def own_roles_of(session: Session, user: User) -> dict[Project, str]:
    """The user's roles as a member, whether or not they are an admin."""
    query = sa.select(Project, Member.role).join(Member).where(Member.user_id == user.id)
    return {project: role for project, role in session.execute(query.order_by(Project.id))}


def list_members(session: Session, project: Project) -> Sequence[Member]:
    return session.scalars(
        sa.select(Member).where(Member.project_id == project.id).order_by(Member.user_id)
    ).all()


def is_only_lead(session: Session, project: Project, user: User) -> bool:
    """Admins are left out, since they lead every project."""
    leads = [each.user for each in list_members(session, project) if each.role == "lead"]
    return [lead.id for lead in leads if lead.active and not lead.is_admin] == [user.id]


def change_role(session: Session, project: Project, name: str, role: str | None) -> None:
    """A lead's change to a project's members, where None removes one. An admin's powers would outlast it."""
    user = get_user(session, name)
    if user.is_admin and role != "lead":
        raise Conflict(f"{user.name} is an admin, and so leads every project. Change that first, on Users.")
    if role is None:
        remove_member(session, project, name)
    else:
        set_member(session, project, name, role)


def set_member(session: Session, project: Project, name: str, role: str) -> None:
    if role not in ROLES:
        raise Refused(f"A member's role is {' or '.join(ROLES)}.")
    user = get_user(session, name)
    session.merge(Member(project_id=project.id, user_id=user.id, role=role))
    audit(session, f"made {user.name} a {role} of {project.name}")


def remove_member(session: Session, project: Project, name: str) -> None:
    """Take a person off a project. Their labels stay."""
    user = get_user(session, name)
    if member := session.get(Member, (project.id, user.id)):
        session.delete(member)
        audit(session, f"removed {user.name} from {project.name}")
