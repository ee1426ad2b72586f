import errno
import re
from datetime import timedelta

import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families
from tests.support import PASSWORD, STREAKS_API, logged_in, multipart, noise

from skysieve.accounts.models import LoginAttempt
from skysieve.core.database import now
from skysieve.core.storage import Storage
from skysieve.jobs.models import Worker
from skysieve.site.app import create_app


def test_guessing_is_throttled_without_locking_the_owner_out(app, add_user, home):
    def attempt(password, address):
        body = {"username": "lead", "password": password}
        return app.test_client().post("/login", json=body, environ_base={"REMOTE_ADDR": address}).status_code

    add_user("lead", "lead")
    assert [attempt("a guess \ud800", "127.0.0.2") for _ in range(11)] == [401] * 10 + [429]
    assert (attempt(PASSWORD, "127.0.0.2"), attempt(PASSWORD, "127.0.0.3")) == (429, 200)
    with home.db.write() as session:
        session.execute(sa.update(LoginAttempt).values(at=now() - timedelta(minutes=16)))
    assert attempt(PASSWORD, "127.0.0.2") == 200


def test_readiness_and_metrics_show_what_waits(api, app, home):
    admin = api("admin", "admin")
    admin.post(f"{STREAKS_API}/datasets/d/items", data=multipart({"a.jpg": noise(1)}))
    assert app.test_client().get("/readyz").status_code == 503
    with home.db.write() as session:
        session.add(Worker(name="one", seen_at=now()))
    assert app.test_client().get("/readyz").json == dict.fromkeys(
        ("worker", "storage", "ensembles", "backlog", "disk"), True
    )
    families = text_string_to_metric_families(admin.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["skysieve_jobs", "queued"] == values["skysieve_unscored_items", "streaks"] == 1
    assert values[("skysieve_scoring_lag_seconds",)] > 0
    assert values["skysieve_disk_free_bytes", "home"] > 0


def test_proxy_headers_count_only_when_a_proxy_is_declared(home):
    headers = {"X-Forwarded-Proto": "https", "X-Forwarded-Prefix": "/sky"}
    assert create_app(home).test_client().get("/label", headers=headers).location.startswith("/login")
    home.settings.proxies = 1
    client = create_app(home).test_client()
    assert client.get("/label", headers=headers).location == "/sky/login?next=/sky/label"
    page = client.get("/login", headers=headers)
    assert 'href="/sky/static/web/site.css"' in page.text
    assert {"Secure", "Path=/sky"} <= set(page.headers["Set-Cookie"].split("; "))


def test_a_full_disk_is_answered_with_try_again(api, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    lead = api()
    monkeypatch.setattr(Storage, "write_pack", full)
    response = lead.post(f"{STREAKS_API}/datasets/d/items", data=multipart({"a.jpg": noise(1)}))
    assert (response.status_code, response.headers["Retry-After"]) == (503, "5")
    assert "full" in response.json["message"]


def test_the_audit_trail_says_who_promoted_and_who_changed_a_role(app, add_user, cli):
    add_user("boss", "admin"), add_user("other", "scanner")
    boss = logged_in(app, "boss")
    boss.post("/users/other", data={"admin": "on", "active": "on"})
    boss.post("/projects/streaks/members", data={"name": "other", "role": "lead"})
    boss.post("/projects/streaks/ensembles/1/promote")
    trail = boss.get("/audit").text
    assert boss.get("/api/v1/audit").json["results"][-1]["deed"] == "made version 1 of streaks current"
    for deed in ("made other an admin", "made other a lead of streaks", "made version 1 of streaks current"):
        assert re.search(rf">boss</span></td>\s*<td[^>]*>{deed}<", trail)
