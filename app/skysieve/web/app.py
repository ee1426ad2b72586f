"""The application factory."""

from importlib.metadata import version
from typing import Any

import sqlalchemy as sa
from apiflask import APIFlask
from flask import Flask, request
from flask.sessions import SecureCookieSessionInterface
from flask_bootstrap import Bootstrap5
from werkzeug.routing import IntegerConverter

from skysieve.accounts.services import cookie_secret
from skysieve.features import modules_named
from skysieve.home import Home
from skysieve.resources import STATIC, TEMPLATES
from skysieve.web.access import API_PREFIX, allow, guard
from skysieve.web.failures import explain_failures

MAX_REQUEST_BYTES = 64 << 30
MAX_FILES_PER_REQUEST = 20_000


class _Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


class _RowId(IntegerConverter):
    regex = r"[0-9]{1,18}"  # what a 64-bit column can be asked for


def _with_token_everywhere(spec: Any) -> Any:
    return {**spec, "security": [{"token": []}]}


def create_app(home: Home) -> APIFlask:
    app = APIFlask(
        "skysieve",
        title="SkySieve",
        version=version("skysieve"),
        template_folder=str(TEMPLATES),
        static_folder=str(STATIC),
        spec_path=f"{API_PREFIX}/openapi.json",
        docs_path=None,
    )
    with home.db.write() as session:
        app.secret_key = cookie_secret(session)
    app.extensions["skysieve"] = home
    app.session_interface = _Cookies()
    app.url_map.converters["int"] = _RowId
    app.jinja_env.filters["thousands"] = "{:,}".format
    app.jinja_env.filters["utc"] = "{:%Y-%m-%d %H:%M} UTC".format
    app.security_schemes = {"token": {"type": "http", "scheme": "bearer"}}
    app.spec_processor(_with_token_everywhere)
    app.config.update(
        BOOTSTRAP_SERVE_LOCAL=True,
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_PARTS=MAX_FILES_PER_REQUEST,
        OPENAPI_VERSION="3.1.0",
        SESSION_COOKIE_NAME="skysieve",
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_CHECK_DEFAULT=False,  # `guard` checks, once it knows who is calling and how
        WTF_CSRF_TIME_LIMIT=None,  # a scanner's page stays open all night
    )
    Bootstrap5(app)
    guard(app)
    explain_failures(app)
    allow("user")(app.view_functions["openapi.spec"])
    for feature in modules_named("pages"):
        app.register_blueprint(feature.pages)
    for feature in modules_named("api"):
        app.register_blueprint(feature.api, url_prefix=API_PREFIX)

    @app.get("/healthz")
    @app.doc(hide=True)
    @allow("public")
    def health() -> dict[str, str]:
        with home.db.read() as session:
            session.execute(sa.select(1))
        return {"status": "ok"}

    return app
