"""The application factory."""

from importlib.metadata import version
from secrets import token_urlsafe

from apiflask import APIFlask
from flask import Flask, request
from flask.sessions import SecureCookieSessionInterface
from flask_bootstrap import Bootstrap5
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import IntegerConverter

from skysieve.accounts.services import secret_named
from skysieve.core.features import modules_named
from skysieve.core.home import Home
from skysieve.core.resources import STATIC, TEMPLATES
from skysieve.core.wording import counting, score_text
from skysieve.kinds.registry import kind_of
from skysieve.site.guard import guard
from skysieve.web.access import API_PREFIX, allow
from skysieve.web.failures import explain_failures
from skysieve.web.forms import this_page
from skysieve.web.outages import explain_outages
from skysieve.web.places import share_places
from skysieve.web.repeats import act_once
from skysieve.web.spec import complete
from skysieve.web.uploads import Request


class _Cookies(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure

    def get_cookie_path(self, app: Flask) -> str:
        return request.script_root or "/"


class _RowId(IntegerConverter):
    regex = r"[0-9]{1,18}"  # what a 64-bit column can be asked for


def create_app(home: Home) -> APIFlask:
    home.storage.serve_pages()
    home.db.wait_briefly()
    app = APIFlask(
        "skysieve",
        title="SkySieve",
        version=version("skysieve"),
        template_folder=str(TEMPLATES),
        static_folder=str(STATIC),
        spec_path=f"{API_PREFIX}/openapi.json",
        docs_path=None,
    )
    app.secret_key = secret_named(home, "cookies")
    app.extensions["skysieve"] = home
    app.request_class = Request
    app.session_interface = _Cookies()
    app.url_map.converters["int"] = _RowId
    app.jinja_env.filters["thousands"] = "{:,}".format
    app.jinja_env.filters.update(counting=counting, score=score_text)
    app.jinja_env.filters["utc"] = "{:%Y-%m-%d %H:%M} UTC".format
    app.jinja_env.globals["kind_of"] = kind_of
    app.jinja_env.globals.update(form_key=token_urlsafe, this_page=this_page)
    app.security_schemes = {"token": {"type": "http", "scheme": "bearer"}}
    app.spec_processor(complete)
    app.config.update(
        AUTO_OPERATION_ID=True,
        BOOTSTRAP_SERVE_LOCAL=True,
        OPENAPI_VERSION="3.1.0",
        SESSION_COOKIE_NAME="skysieve",
        SESSION_COOKIE_SAMESITE="Lax",
        WTF_CSRF_CHECK_DEFAULT=False,  # `guard` checks, once it knows who is calling and how
        WTF_CSRF_TIME_LIMIT=None,  # a scanner's page stays open all night
    )
    hops = home.settings.proxies
    app.wsgi_app = ProxyFix(app.wsgi_app, x_for=hops, x_proto=hops, x_host=hops, x_prefix=hops)  # type: ignore[method-assign]
    Bootstrap5(app)
    share_places(app)
    guard(app)
    act_once(app)
    explain_failures(app)
    explain_outages(app)
    allow("user")(app.view_functions["openapi.spec"])
    for feature in modules_named("pages"):
        app.register_blueprint(feature.pages)
    for feature in modules_named("api"):
        app.register_blueprint(feature.api, url_prefix=API_PREFIX)

    return app
