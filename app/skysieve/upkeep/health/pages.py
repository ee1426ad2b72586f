from flask import Blueprint, Response
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST

from skysieve.upkeep.health import services
from skysieve.upkeep.health.readiness import readiness
from skysieve.web.access import allow, home

pages = Blueprint("health", __name__)


@pages.get("/healthz")
@allow("public")
def health() -> ResponseReturnValue:
    services.check_database(home())
    return {"status": "ok"}


@pages.get("/readyz")
@allow("public")
def ready() -> ResponseReturnValue:
    checks = readiness(home())
    return checks, 200 if all(checks.values()) else 503


@pages.get("/metrics")
@allow("admin")
def metrics() -> ResponseReturnValue:
    return Response(services.metrics(home()), content_type=CONTENT_TYPE_LATEST)
