from tests.app.uploading import ON_SQLITE_ALONE, upload
from tests.support import PASSWORD, STREAKS_API, logged_in, noise

from skysieve.jobs.services import finish


def test_paging_misses_and_repeats_nothing_while_rows_are_added(api):
    lead = api()
    upload(lead, {f"{number}.jpg": noise(number) for number in range(5)}, "name,label\n0.jpg,long\n")
    seen, cursor = [], "0"
    while cursor:
        page = lead.get(
            f"{STREAKS_API}/datasets/night/items", query_string={"limit": 2, "cursor": cursor}
        ).json
        seen, cursor = seen + page["results"], page["next_cursor"]
        upload(lead, {"late.jpg": noise(9)})
    assert [item["name"] for item in seen] == [*(f"{number}.jpg" for number in range(5)), "late.jpg"]
    assert (seen[0]["id"], seen[0]["label"], seen[1]["label"]) == ("1", ["ditch", "long", "real"], None)
    assert lead.get(f"{STREAKS_API}/items/1").json == seen[0]


@ON_SQLITE_ALONE
def test_a_token_can_be_made_listed_and_revoked(api, app):
    lead = api()
    made = lead.post("/api/v1/tokens").json
    headers = {"Authorization": f"Bearer {made.pop('token')}"}
    assert app.test_client().get("/api/v1/me", headers=headers).json["name"] == "lead"
    assert lead.get("/api/v1/tokens").json["results"][1] == made
    assert api("other").delete(f"/api/v1/tokens/{made['id']}").status_code == 404
    lead.delete(f"/api/v1/tokens/{made['id']}")
    assert app.test_client().get("/api/v1/me", headers=headers).status_code == 401


@ON_SQLITE_ALONE
def test_accounts_and_members_are_managed_as_on_the_pages(api):
    boss = api("boss", "admin")
    boss.post("/api/v1/users", json={"name": "ann", "password": PASSWORD, "role": "scanner"})
    boss.put(f"{STREAKS_API}/members/ann", json={"role": "lead"})
    assert boss.patch("/api/v1/users/ann", json={"active": False}).json["active"] is False
    assert boss.get(f"{STREAKS_API}/members").json["results"][1] == {
        "name": "ann",
        "role": "lead",
        "active": False,
    }
    boss.delete(f"{STREAKS_API}/members/ann")
    assert len(boss.get(f"{STREAKS_API}/members").json["results"]) == 1
    assert "only admin" in boss.patch("/api/v1/users/boss", json={"is_admin": False}).json["message"]


def test_a_retrain_is_a_job_that_can_be_followed_and_cancelled(api):
    lead = api()
    job = lead.post(f"{STREAKS_API}/ensembles", json={"seed": 1}).json
    assert lead.get(f"{STREAKS_API}/jobs").json["results"] == [job]
    assert lead.post(f"{STREAKS_API}/jobs/{job['id']}/cancel").json["state"] == "cancelled"
    (starter,) = lead.get(f"{STREAKS_API}/ensembles").json["results"]
    assert (starter["version"], starter["current"]) == (1, True)


@ON_SQLITE_ALONE
def test_a_running_job_that_is_cancelled_says_so_until_it_has_stopped(api, app, home):
    lead = api()
    job = lead.post(f"{STREAKS_API}/ensembles", json={}).json
    with home.db.write() as session:
        finish(session, int(job["id"]), "running", "Training")
    cancelled = lead.post(f"{STREAKS_API}/jobs/{job['id']}/cancel").json
    assert (job["stopping"], cancelled["stopping"], cancelled["state"]) == (False, True, "running")
    assert "It stops after this step." in logged_in(app, "lead").get("/projects/streaks/ensembles").text


@ON_SQLITE_ALONE
def test_every_failure_has_one_shape_that_names_its_cause(api):
    lead = api()
    for response, status, cause in [
        (lead.get("/api/v1/nothing"), 404, "not found"),
        (lead.get(f"{STREAKS_API}/datasets/none"), 404, "no dataset called none"),
        (lead.get(f"{STREAKS_API}/jobs?limit=0"), 422, "limit: "),
        (lead.post(f"{STREAKS_API}/ensembles", data="{"), 400, "JSON"),
        (lead.post(f"{STREAKS_API}/ensembles", data="null"), 400, "JSON object"),
        (lead.get("/api/v1/users"), 403, "admin"),
    ]:
        assert (response.status_code, set(response.json)) == (status, {"message", "detail"})
        assert cause in response.json["message"]
