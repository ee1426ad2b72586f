from typing import Any, Literal

from apiflask import APIBlueprint
from pydantic import Field

from skysieve.accounts import services
from skysieve.accounts.models import User
from skysieve.accounts.visitor import me
from skysieve.kinds.projects import enrol
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id, Page, Paging, Text, Time

api = APIBlueprint("account_api", __name__, tag="Accounts")


class UserIn(Body):
    name: Text
    password: Text
    role: Literal["scanner", "lead", "admin"] = Field(description="In the default projects.")


class UserChange(Body):
    is_admin: bool | None = None
    active: bool | None = Field(default=None, description="False also ends their logins and tokens.")
    password: Text | None = Field(default=None, description="Anyone's but your own.")


class UserOut(Body):
    name: str
    is_admin: bool
    active: bool


class UserPage(Page[UserOut]):
    pass


class TokenOut(Body):
    id: Id
    prefix: str
    created_at: Time


class NewTokenOut(TokenOut):
    token: str = Field(description="This is the one time that it is shown.")


class TokenPage(Page[TokenOut]):
    pass


@api.get("/me")
@api.output(UserOut)
@allow("user")
def whoami() -> User:
    """Get your account"""
    return me()


@api.get("/tokens")
@api.input(Paging, location="query")
@api.output(TokenPage)
@allow("user")
def tokens(query_data: Paging) -> dict[str, Any]:
    """List your tokens"""
    with home().db.read() as session:
        return query_data.page(services.list_tokens(session, me()))


@api.post("/tokens")
@api.output(NewTokenOut, status_code=201)
@allow("user")
def create_token() -> dict[str, Any]:
    """Make a token"""
    with home().db.write() as session:
        token = services.create_token(session, me())
        return NewTokenOut.fields_of(services.list_tokens(session, me())[-1], token=token)


@api.delete("/tokens/<int:token_id>")
@api.output({}, status_code=204)
@allow("user")
def revoke_token(token_id: int) -> str:
    """Revoke one of your tokens"""
    with home().db.write() as session:
        services.revoke_token(session, me(), token_id)
    return ""


@api.get("/users")
@api.input(Paging, location="query")
@api.output(UserPage)
@allow("admin")
def users(query_data: Paging) -> dict[str, Any]:
    """List accounts"""
    with home().db.read() as session:
        return query_data.page(services.list_users(session))


@api.post("/users")
@api.input(UserIn)
@api.output(UserOut, status_code=201)
@allow("admin")
def add_user(json_data: UserIn) -> User:
    """Make an account"""
    with home().db.write() as session:
        return enrol(session, json_data.name, json_data.password, json_data.role)


@api.patch("/users/<name>")
@api.input(UserChange)
@api.output(UserOut)
@allow("admin")
def edit_user(name: str, json_data: UserChange) -> User:
    """Change an account"""
    with home().db.write() as session:
        services.set_standing(session, name, is_admin=json_data.is_admin, active=json_data.active)
        if json_data.password is not None:
            services.reset_password(session, me(), name, json_data.password)
        return services.get_user(session, name)


@api.get("/users/<name>/tokens")
@api.input(Paging, location="query")
@api.output(TokenPage)
@allow("admin")
def tokens_of_user(name: str, query_data: Paging) -> dict[str, Any]:
    """List someone's tokens"""
    with home().db.read() as session:
        return query_data.page(services.list_tokens(session, services.get_user(session, name)))


@api.delete("/users/<name>/tokens/<int:token_id>")
@api.output({}, status_code=204)
@allow("admin")
def revoke_token_of_user(name: str, token_id: int) -> str:
    """Revoke someone's token"""
    with home().db.write() as session:
        services.revoke_token(session, services.get_user(session, name), token_id)
    return ""
