from datetime import timedelta

import pytest
import sqlalchemy as sa
from tests.page_forms import form_on, question_in
from tests.scanning import answer, cutout_name, upload
from tests.support import PASSWORD, STREAKS_API, logged_in

from skysieve.accounts.logins import LOGIN_DAYS
from skysieve.accounts.models import Login
from skysieve.core.database import now
from skysieve.jobs import registry
from skysieve.jobs.running import run_job
from skysieve.jobs.services import queue
from skysieve.training.automatic import queue_due_retrains
from skysieve.training.promotion import promote

SETTINGS = "/projects/streaks/members"


@pytest.fixture
def boss(api):
    return api("boss", "admin")


@pytest.fixture
def browser(app, boss):
    return logged_in(app, "boss")


def roles(client):
    return {project["name"]: project["role"] for project in client.get("/api/v1/projects").json["results"]}


def test_logging_out_ends_that_login_on_the_server_and_no_other(app, browser):
    elsewhere, copy = logged_in(app, "boss"), app.test_client()
    copy.set_cookie("skysieve", browser.get_cookie("skysieve").value)
    assert copy.get("/api/v1/me").status_code == 200
    browser.post("/logout")
    assert (copy.get("/api/v1/me").status_code, elsewhere.get("/api/v1/me").status_code) == (401, 200)


def test_a_login_ends_by_itself_in_time(home, browser):
    with home.db.write() as session:
        session.execute(sa.update(Login).values(created_at=now() - timedelta(days=LOGIN_DAYS, minutes=1)))
    assert browser.get("/api/v1/me").status_code == 401


def test_a_password_reset_from_a_stale_page_brings_back_no_power(app, add_user, boss, browser):
    add_user("ann", "admin")
    stale = form_on(browser, "/users", "/users/ann")
    boss.patch("/api/v1/users/ann", json={"is_admin": False, "active": False})
    stale.filled(password="another one").send(browser)
    assert {"name": "ann", "is_admin": False, "active": False} in boss.get("/api/v1/users").json["results"]
    boss.patch("/api/v1/users/ann", json={"active": True})
    logged_in(app, "ann", "another one")


def test_users_shows_and_edits_roles_and_a_former_admin_leads_nothing_unasked(api, browser):
    ann = api("ann", "admin")
    assert roles(ann) == {"streaks": "lead", "orbits": "lead"}
    form_on(browser, "/users", "/users/ann").filled(admin=False).send(browser)
    assert roles(ann) == {"streaks": "scanner", "orbits": "scanner"}
    form_on(browser, "/users", "/users/ann").filled(**{"role:streaks": "lead", "role:orbits": ""}).send(
        browser
    )
    assert roles(ann) == {"streaks": "lead"}
    shown = form_on(browser, "/users", "/users/ann").fields
    assert (shown["role:streaks"], shown["role:orbits"]) == ("lead", "")


def test_settings_never_shows_an_admin_as_less(api, boss):
    lead = api("lead", "lead")
    assert lead.put(f"{STREAKS_API}/members/boss", json={"role": "scanner"}).status_code == 409
    assert "is an admin" in lead.delete(f"{STREAKS_API}/members/boss").json["message"]
    assert lead.get(f"{STREAKS_API}/members").json["results"][0]["role"] == "lead"
    lead.post("/api/v1/projects", json={"name": "zoo", "classes": ["cat", "dog"]})
    assert "admin, who leads" in logged_in(lead.application, "lead").get("/projects/zoo/members").text


def test_only_the_last_lead_is_asked_about(app, api, browser):
    ann, bo = api("ann", "lead"), api("bo", "lead")
    form_on(browser, SETTINGS, f"{SETTINGS}/bo/remove").send(browser)
    assert "streaks" not in roles(bo)
    assert question_in(form_on(browser, "/users", "/users/ann").filled(**{"role:streaks": ""}).send(browser))
    hers = logged_in(app, "ann")
    question = question_in(form_on(hers, SETTINGS).filled(name="ann", role="scanner").send(hers))
    assert roles(ann)["streaks"] == "lead"
    assert question.send(hers, follow_redirects=True).status_code == 200
    assert roles(ann)["streaks"] == "scanner"


def test_an_admins_token_cannot_change_its_own_password(app, boss):
    assert boss.patch("/api/v1/users/Boss", json={"password": "another one"}).status_code == 403
    logged_in(app, "boss", PASSWORD)


def test_tokens_do_not_come_back_with_an_account(api, boss):
    ann = api("ann", "scanner")
    for active in (False, True):
        boss.patch("/api/v1/users/ann", json={"active": active})
    assert ann.get("/api/v1/me").status_code == 401


def test_an_admin_sees_and_revokes_anyones_tokens(api, boss, browser):
    ann = api("ann", "scanner")
    (token,) = boss.get("/api/v1/users/ann/tokens").json["results"]
    assert token["prefix"] in browser.get("/users").text
    assert boss.delete(f"/api/v1/users/boss/tokens/{token['id']}").status_code == 404
    assert boss.delete(f"/api/v1/users/ann/tokens/{token['id']}").status_code == 204
    assert ann.get("/api/v1/me").status_code == 401


def test_a_stale_page_cannot_revoke_a_newer_token(boss, browser):
    boss.post("/api/v1/tokens")
    stale = question_in(form_on(browser, "/account", "/account/tokens/2/revoke").send(browser))
    boss.delete("/api/v1/tokens/2"), boss.post("/api/v1/tokens")
    stale.send(browser)
    assert len(boss.get("/api/v1/tokens").json["results"]) == 2


def test_a_new_token_is_shown_once_and_stored_nowhere(home, browser):
    page = form_on(browser, "/account", "/account/tokens").send(browser, follow_redirects=True).text
    token = page.partition('class="user-select-all">')[2].partition("<")[0]
    assert browser.get("/api/v1/me", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert token not in browser.get("/account").text
    with home.db.read() as session:
        assert token not in str(session.execute(sa.text("SELECT * FROM sent_forms")).all())


def test_what_a_job_does_and_queues_goes_under_the_name_of_its_starter(api, home, boss, browser, monkeypatch):
    def train(home, project, job, progress):
        with home.db.write() as session:
            promote(session, project, 1)
            queue(session, project, "tidy", "Tidy up")
        return "Done."

    job_id = api("ann", "lead").post(f"{STREAKS_API}/ensembles", json={}).json["id"]
    boss.get("/api/v1/me")
    task = registry.task_named("train")._replace(run=train)
    monkeypatch.setattr("skysieve.jobs.running.task_named", lambda _: task)
    job = run_job(home, int(job_id))
    last = boss.get("/api/v1/audit").json["results"][-1]
    assert last["actor"] == "ann"
    assert last["deed"] == f"made version 1 of streaks current, in job {job.id} ({job.title})"
    assert [each["started_by"] for each in boss.get(f"{STREAKS_API}/jobs").json["results"]] == ["ann", "ann"]
    assert "by ann" in browser.get("/projects/streaks/jobs").text


def test_the_retrain_that_ends_a_campaign_is_started_by_whoever_drew_it(api, home, boss):
    upload(boss, "night", [cutout_name(1)])
    api("ann", "lead").post(
        f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 1, "retrain": True}
    )
    answer(boss, ["1"], "keep")
    with home.db.write() as session:
        queue_due_retrains(session)
    assert [each["started_by"] for each in boss.get(f"{STREAKS_API}/jobs").json["results"]] == ["boss", "ann"]
