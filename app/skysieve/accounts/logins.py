"""Logging in and out, with a limit on guesses that every web process shares.

The limit is counted here, and not by Flask-Limiter or `limits`, because they keep their counts either in
one process's memory or in a server of their own (Redis, Memcached or MongoDB), and never in SQL.
"""

import secrets
from datetime import timedelta
from functools import cache

import sqlalchemy as sa
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from skysieve.accounts.models import Login, LoginAttempt, User
from skysieve.accounts.services import digest_of, find_user
from skysieve.core.database import now
from skysieve.core.errors import Refused, Unauthorized
from skysieve.core.home import Home
from skysieve.core.names import MAX_NAME_LENGTH

LOGIN_DAYS = 90
WINDOW_MINUTES = 15
# The first limit stops one guesser without locking the owner out; the others stop many names or addresses.
_PER_NAME_AND_ADDRESS, _PER_ADDRESS, _PER_NAME = 10, 100, 100
_WRONG = "Wrong username or password."


class Throttled(Refused):
    status = 429


def authenticate(home: Home, name: str, password: str, address: str) -> User:
    key = ascii(name.strip().lower()[:MAX_NAME_LENGTH])
    same_name, same_address = LoginAttempt.name == key, LoginAttempt.address == address
    limits = (
        (same_name & same_address, _PER_NAME_AND_ADDRESS),
        (same_address, _PER_ADDRESS),
        (same_name, _PER_NAME),
    )
    with home.db.write() as session:
        session.execute(
            sa.delete(LoginAttempt).where(LoginAttempt.at < now() - timedelta(minutes=WINDOW_MINUTES))
        )
        if any(
            session.scalars(sa.select(sa.func.count()).where(which)).one() >= most for which, most in limits
        ):
            raise Throttled(f"Too many failed logins. Try again in {WINDOW_MINUTES} minutes.")
        # Counted before it is checked, so that guesses sent at once all count.
        session.add(LoginAttempt(name=key, address=address))
        user = find_user(session, name)
    # An unknown name costs the same time as a wrong password, so timing does not reveal who has an account.
    text = password.encode(errors="replace").decode()  # JSON can spell half a character
    matches = check_password_hash((user and user.password_hash) or _decoy_hash(), text)
    if not (user and user.active and matches):
        raise Unauthorized(_WRONG)
    with home.db.write() as session:
        session.execute(sa.delete(LoginAttempt).where(same_name, same_address))
    return user


def begin(session: Session, user: User) -> str:
    """Log in someone whose password was just checked, and return the secret for their cookie."""
    stored = session.get_one(User, user.id)
    if not stored.active or stored.password_hash != user.password_hash:  # changed since the check
        raise Unauthorized(_WRONG)
    session.execute(sa.delete(Login).where(~_is_recent()))
    secret = secrets.token_hex(24)
    session.add(Login(digest=digest_of(secret), user_id=user.id))
    return secret


def find_owner(session: Session, secret: str) -> User | None:
    query = sa.select(User).join(Login).where(Login.digest == digest_of(secret), _is_recent(), User.active)
    return session.scalar(query)


def end(session: Session, secret: str) -> None:
    session.execute(sa.delete(Login).where(Login.digest == digest_of(secret)))


def _is_recent() -> sa.ColumnElement[bool]:
    return Login.created_at > now() - timedelta(days=LOGIN_DAYS)


@cache
def _decoy_hash() -> str:
    return generate_password_hash(secrets.token_hex())
