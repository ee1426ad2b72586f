import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from tests.support import PASSWORD, STREAKS_API, csrf_token, logged_in, multipart, noise, write_cutouts

from skysieve.accounts.services import get_user
from skysieve.labels.models import Note

PUBLIC = {"accounts.login", "health.health", "health.ready", "static", "bootstrap.static"}
MARKUP = "<img src=x onerror=alert(1)>"


def routes(app):
    for rule in app.url_map.iter_rules():
        path = re.sub(r"<zid:\w+>", f"{1:024x}", rule.rule.replace("<project>", "streaks"))
        path = re.sub(r"<[^>]+>", "1", re.sub(r"<any\((\w+)[^>]+>", r"\1", path))
        for method in rule.methods - {"HEAD", "OPTIONS"} if rule.endpoint not in PUBLIC else ():
            yield method, path, app.view_functions[rule.endpoint].rule


def test_a_stranger_gets_only_login_and_health(app):
    stranger = app.test_client()
    for method, path, _ in routes(app):
        response = stranger.open(path, method=method)
        assert response.status_code == 401 or response.location.startswith("/login"), (method, path)
    assert stranger.get("/healthz").json == {"status": "ok"}


@pytest.mark.parametrize(
    ("role", "closed"),
    [(None, {"scanner", "lead", "admin"}), ("scanner", {"lead", "admin"}), ("lead", {"admin"})],
)
def test_each_role_is_kept_from_the_routes_above_it(app, add_user, role, closed):
    add_user("boss", "admin"), add_user("someone", role or "lead")
    if not role:
        logged_in(app, "boss").post("/projects/streaks/members/someone/remove")
    client = logged_in(app, "someone")
    for method, path, rule in routes(app):
        if rule in closed:
            assert client.open(path, method=method).status_code == 403, (method, path)


def test_an_item_is_out_of_reach_through_another_project(api):
    lead = api()
    lead.post(f"{STREAKS_API}/datasets/d/items", data=multipart({"a.jpg": noise(1)}))
    assert lead.get(f"{STREAKS_API}/items/1/picture").data == noise(1)
    assert lead.get("/api/v1/projects/orbits/items/1/picture").status_code == 404


def test_a_cookie_needs_a_csrf_token_and_a_bad_bearer_token_does_not_lift_that(app, add_user):
    add_user("lead", "lead")
    lead = logged_in(app, "lead")
    del lead.environ_base["HTTP_X_CSRFTOKEN"]
    url = f"{STREAKS_API}/datasets/d/items"
    assert "CSRF" in lead.post(url, data=multipart({"a.jpg": noise(1)})).json["message"]
    assert lead.post(url, headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert lead.post("/projects/streaks/ensembles").status_code == 400


@pytest.mark.parametrize(
    ("target", "expected"), [("/label", "/label"), ("//x.invalid", "/"), ("/\\x.invalid", "/")]
)
def test_login_returns_only_to_this_site(app, add_user, target, expected):
    add_user("lead", "lead")
    client = app.test_client()
    form = {"username": "lead", "password": "wrong password", "csrf_token": csrf_token(client)}
    assert client.post("/login", data=form).status_code == 401
    assert (
        client.post("/login", query_string={"next": target}, data=form | {"password": PASSWORD}).location
        == expected
    )


def test_the_cookie_is_secure_exactly_over_tls(app):
    for scheme, secure in [("https", True), ("http", False)]:
        cookie = app.test_client().get("/login", base_url=f"{scheme}://localhost").headers["Set-Cookie"]
        assert ("Secure" in cookie, "HttpOnly" in cookie) == (secure, True)


def test_a_new_password_ends_other_logins_and_deactivation_ends_tokens_too(app, add_user):
    add_user("boss", "admin")
    headers = {"Authorization": f"Bearer {add_user('lead', 'lead')}"}
    here, elsewhere = logged_in(app, "lead"), logged_in(app, "lead")
    here.post("/account/password", data={"current": PASSWORD, "password": "another one"})
    assert (here.get("/account").status_code, elsewhere.get("/account").status_code) == (200, 302)
    assert elsewhere.get(f"{STREAKS_API}/labels.csv", headers=headers).status_code == 200
    logged_in(app, "boss").post("/users/lead", data={})
    assert here.get("/account").status_code == 302
    assert elsewhere.get(f"{STREAKS_API}/labels.csv", headers=headers).status_code == 401


def test_an_admin_adds_users_but_cannot_remove_the_last_admin(app, add_user):
    add_user("boss", "admin")
    boss = logged_in(app, "boss")
    boss.post("/users", data={"name": "new", "password": PASSWORD, "role": "scanner"})
    assert logged_in(app, "new").get("/projects/orbits/campaigns").status_code == 200
    assert "only admin" in boss.post("/users/boss", data={"active": "on"}, follow_redirects=True).text


def test_accounts_and_tokens_from_the_command_line(cli, app):
    cli("user", "add", "lead", "--role", "lead", "--password-stdin", stdin=f"{PASSWORD}\n")
    assert "already" in cli("user", "add", "Lead", "--password-stdin", stdin=PASSWORD, status=1).stderr
    assert "8 characters" in cli("user", "add", "other", "--password-stdin", stdin="\n", status=1).stderr
    (token,) = cli("token", "create", "lead").stdout.splitlines()
    headers = {"Authorization": f"Bearer {token}"}
    spec = app.test_client().get("/api/v1/openapi.json", headers=headers).json
    assert "/api/v1/projects/{project}/labels.csv" in spec["paths"]
    logged_in(app, "lead").post("/account/tokens/1/revoke")
    assert app.test_client().get("/api/v1/openapi.json", headers=headers).status_code == 401


def test_markup_in_names_and_notes_stays_text_on_every_page(app, add_user, cli, home):
    add_user(MARKUP, "admin")
    client = logged_in(app, MARKUP)
    client.post(f"{STREAKS_API}/datasets/{MARKUP}/items", data=multipart({f"{MARKUP}.jpg": noise(1)}))
    cli("campaign", "create", "--dataset", MARKUP, "--size", 1)
    label = {"key": "k", "answers": [{"item": "1", "words": ["keep"]}]}
    assert client.post(f"{STREAKS_API}/submissions", json=label).status_code < 300
    with home.db.write() as session:
        session.add(Note(item_id=1, author_id=get_user(session, MARKUP).id, text=MARKUP))
    for method, path, _ in routes(app):
        if method != "GET" or path.startswith(("/api", "/metrics")) or path.endswith(".csv"):
            continue
        path = re.sub(r"/(datasets|nights)/1", rf"/\1/{MARKUP}", path)
        is_fragment = path.endswith("/bands")
        query = {"datasets": MARKUP} if is_fragment else {}
        response = client.get(path, query_string=query, follow_redirects=True)
        assert response.status_code in ((200,) if MARKUP in path or query else (200, 404)), path
        assert is_fragment or "&lt;img src=x" in response.text, path
        assert MARKUP not in response.text, path


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_web_process_loads_no_network_library(home, add_user, cli, cutouts, tmp_path):
    add_user("lead", "lead")
    cli("import", write_cutouts(tmp_path / "night", cutouts[:20]), "--dataset", "night")
    code = """
import sys
from tests.support import STREAKS_API, logged_in, multipart, noise
from skysieve.site.server import create_app
from skysieve.site.terminal import user_home

lead = logged_in(create_app(user_home()), "lead")
for page in "datasets", "ensembles/1", "dashboard/nights/night", "items/1", "guide":
    assert lead.get("/projects/streaks/" + page).status_code == 200, page
assert lead.get("/projects/orbits/ensembles/1").status_code == 200
assert lead.post(STREAKS_API + "/datasets/d/items", data=multipart({"a.jpg": noise(1)})).json["new"] == 1
assert lead.get(STREAKS_API + "/items/1/lookalikes").json["results"]
print(sorted({"keras", "tensorflow", "onnxruntime", "dbos"} & set(sys.modules)))
"""
    environment = os.environ | home.settings.as_environment()
    root = Path(__file__).parents[3]
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True, env=environment, cwd=root) == "[]\n"
    )
