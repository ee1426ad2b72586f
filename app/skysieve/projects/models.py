from typing import Any

import orjson
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from skysieve.accounts.models import User
from skysieve.core.database import Base
from skysieve.projects.taxonomy import Taxonomy, parse_taxonomy

ROLES = ("scanner", "lead")


class Project(Base):
    __tablename__ = "projects"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    description: Mapped[str] = mapped_column(default="", server_default="")
    kind: Mapped[str]
    questions: Mapped[dict[str, Any]]
    # What the project's kind lets each project choose. Only those that were set are stored.
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")
    # Each class in the words of the project that its labels also train, if they do.
    mapping: Mapped[dict[str, Any] | None] = mapped_column(sa.JSON(none_as_null=True))
    # The current ensemble. It has no foreign key because ensembles refer to projects, and none is deleted.
    ensemble_id: Mapped[int | None]

    @property
    def taxonomy(self) -> Taxonomy:
        return parse_taxonomy(orjson.dumps(self.questions))


# A removed project's row stays, for the history that refers to it, under a name that nobody can type.
IS_IN_USE = ~Project.name.contains("/")


class Member(Base):
    __tablename__ = "members"
    __table_args__ = (sa.CheckConstraint("role IN ('scanner', 'lead')", name="role"),)

    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    role: Mapped[str]

    user: Mapped[User] = relationship(lazy="joined")

    @property
    def acting_role(self) -> str:
        """An admin leads every project, so their own role counts only once they are no longer one."""
        return "lead" if self.user.is_admin else self.role
