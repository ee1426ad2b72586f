import hashlib
import secrets
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session
from werkzeug.security import generate_password_hash

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import COMMAND_LINE, Login, Secret, Token, User
from skysieve.core.errors import Conflict, Forbidden, NotFound, Refused
from skysieve.core.home import Home
from skysieve.core.names import checked_name

MIN_PASSWORD_LENGTH = 8


def add_user(session: Session, name: str, password: str, *, is_admin: bool = False) -> User:
    name = checked_name(name, "user")
    if find_user(session, name):
        raise Conflict(f"There is already a user called {name}.")
    user = User(name=name, password_hash=_hashed(password), is_admin=is_admin)
    session.add(user)
    session.flush()
    audit(session, f"added the {'admin' if is_admin else 'user'} {name}")
    return user


def find_user(session: Session, name: str) -> User | None:
    if not name.isprintable():
        return None
    return session.scalar(sa.select(User).where(sa.func.lower(User.name) == sa.func.lower(name.strip())))


def get_user(session: Session, name: str) -> User:
    user = find_user(session, name)
    if not user or "/" in user.name:
        raise NotFound(f"There is no user called {name}.")
    return user


def command_line_author(session: Session) -> User:
    return session.scalars(sa.select(User).where(User.name == COMMAND_LINE)).one()


def list_users(session: Session) -> Sequence[User]:
    return session.scalars(sa.select(User).where(~User.name.contains("/")).order_by(User.name)).all()


def set_password(session: Session, name: str, password: str) -> User:
    """Change a password, which ends the user's logins."""
    user = get_user(session, name)
    user.password_hash = _hashed(password)
    session.execute(sa.delete(Login).where(Login.user_id == user.id))
    audit(session, f"changed the password of {user.name}")
    return user


def reset_password(session: Session, admin: User, name: str, password: str) -> None:
    """An admin's own is refused, or whoever held their token or their open page could take the account."""
    if get_user(session, name).id == admin.id:
        raise Forbidden("Change your own password on the Account page, which asks for the present one.")
    set_password(session, name, password)


def set_standing(session: Session, name: str, *, is_admin: bool | None, active: bool | None) -> None:
    """None leaves that part as it is."""
    user = get_user(session, name)
    is_admin = user.is_admin if is_admin is None else is_admin
    active = user.active if active is None else active
    others = sa.select(User.id).where(User.is_admin, User.active, User.id != user.id)
    if user.is_admin and user.active and not (is_admin and active) and not session.scalar(others):
        raise Conflict(f"{user.name} is the only admin. Make someone else an admin first.")
    if not active:  # or they would work again if the account were brought back
        session.execute(sa.delete(Login).where(Login.user_id == user.id))
        session.execute(sa.delete(Token).where(Token.user_id == user.id))
    if is_admin != user.is_admin:
        audit(session, f"made {user.name} {'an admin' if is_admin else 'no longer an admin'}")
    if active != user.active:
        audit(session, f"{'activated' if active else 'deactivated'} {user.name}")
    user.is_admin, user.active = is_admin, active


def create_token(session: Session, user: User) -> str:
    """Make an API token. Only its digest is stored, so this is the one time it can be seen."""
    if not user.active:
        raise Conflict(f"{user.name} is deactivated.")
    token = f"sky_{secrets.token_hex(24)}"
    session.add(Token(user_id=user.id, digest=digest_of(token), prefix=token[:10]))
    audit(session, f"made a token for {user.name}")
    return token


def list_tokens(session: Session, user: User) -> Sequence[Token]:
    return session.scalars(sa.select(Token).where(Token.user_id == user.id).order_by(Token.id)).all()


def get_token(session: Session, user: User, token_id: int) -> Token:
    token = session.get(Token, token_id)
    if not token or token.user_id != user.id:
        raise NotFound(f"{user.name} has no such token. It may have been revoked already.")
    return token


def revoke_token(session: Session, user: User, token_id: int) -> None:
    session.delete(get_token(session, user, token_id))
    audit(session, f"revoked a token of {user.name}")


def find_token_owner(session: Session, token: str) -> User | None:
    return session.scalar(sa.select(User).join(Token).where(Token.digest == digest_of(token), User.active))


def secret_named(home: Home, name: str) -> str:
    """A random text that is made on first use, and that every process of the installation shares."""
    with home.db.read() as session:
        secret = session.get(Secret, name)
    if not secret:
        with home.db.write() as session:
            if not (secret := session.get(Secret, name)):
                session.add(secret := Secret(name=name, value=secrets.token_hex(32)))
    return secret.value


def _hashed(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise Refused(f"A password needs at least {MIN_PASSWORD_LENGTH} characters.")
    return generate_password_hash(password)


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
