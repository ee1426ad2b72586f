from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import IDS_NEVER_REUSED, Base, now

# The author of every label that the command line imports. Only such built-in authors have a slash.
COMMAND_LINE = "skysieve/cli"


class User(Base):
    """An account. It is deactivated, never deleted, so its labels keep their author."""

    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str | None]
    is_admin: Mapped[bool] = mapped_column(default=False)
    active: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Login(Base):
    """A browser that is logged in. Its cookie is worth nothing once this row has gone."""

    __tablename__ = "logins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)


class Token(Base):
    __tablename__ = "tokens"
    __table_args__ = (IDS_NEVER_REUSED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    digest: Mapped[str] = mapped_column(unique=True)
    # The token's first characters, for its owner to tell it from the others.
    prefix: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Secret(Base):
    """A key made on first use. It lives here so that every web process of an installation shares it."""

    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class LoginAttempt(Base):
    """A recent login that has not succeeded."""

    __tablename__ = "login_attempts"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    address: Mapped[str]
    at: Mapped[datetime] = mapped_column(default=now)
