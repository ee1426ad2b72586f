from pathlib import Path

import flask_swagger_ui
from flask import Blueprint, render_template, send_from_directory
from flask.typing import ResponseReturnValue

from skysieve.web.access import allow

pages = Blueprint("api_docs", __name__, url_prefix="/api/docs")

# The package's own page has an inline script, which our content security policy forbids.
_SWAGGER_UI = Path(flask_swagger_ui.__file__).parent / "dist"


@pages.get("")
@allow("user")
def page() -> ResponseReturnValue:
    return render_template("site/api_docs.html")


@pages.get("/<name>")
@allow("user")
def asset(name: str) -> ResponseReturnValue:
    return send_from_directory(_SWAGGER_UI, name)
