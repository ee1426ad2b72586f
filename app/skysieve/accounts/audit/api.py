from typing import Any

import sqlalchemy as sa
from apiflask import APIBlueprint

from skysieve.accounts.audit.models import AuditEvent
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id, Page, Paging, Time

api = APIBlueprint("audit_api", __name__, tag="Accounts")


class AuditEventOut(Body):
    id: Id
    at: Time
    actor: str
    deed: str


class AuditPage(Page[AuditEventOut]):
    pass


@api.get("/audit")
@api.input(Paging, location="query")
@api.output(AuditPage)
@allow("admin")
def trail(query_data: Paging) -> dict[str, Any]:
    """List who promoted, deleted or changed a role"""
    with home().db.read() as session:
        return query_data.page(session.scalars(query_data.narrow(sa.select(AuditEvent), AuditEvent.id)))
