"""Every form of the site is taken from its page and sent twice. A new form needs one line in FORMS."""

import re
from collections.abc import Callable
from typing import NamedTuple

import pytest
import sqlalchemy as sa
from tests.orbit_support import APOPHIS, CERES, HEADER, TC3
from tests.page_forms import forms_in, path_of, question_in
from tests.scanning import answer, cutout_name, upload
from tests.support import PASSWORD, logged_in, multipart, noise
from tests.track_support import MJD, PALOMAR, add_track, flyby, ids_of

from skysieve.core.database import now
from skysieve.core.schema import METADATA
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.services import add_version, current_ensemble
from skysieve.items.services import get_dataset
from skysieve.labels.models import Consensus
from skysieve.orbits.models import FollowUp
from skysieve.projects.services import get_project
from skysieve.review.suspects.models import Suspect
from skysieve_ml.streaks.ensemble import STARTER
from skysieve_ml.tracks.simulate import high_satellite
from skysieve_ml.versions import Card, pack

STREAKS, ORBITS = "/projects/streaks", "/projects/orbits"


class Case(NamedTuple):
    page: str
    typed: dict = {}  # noqa: RUF012
    # Whether it must ask before it acts.
    asks: bool = False
    # To pick one of several forms for the endpoint: a part of its address, or of one of its values.
    which: str = ""
    # Given the home and an admin's API client, it makes what the page needs before it shows the form.
    prepare: Callable = lambda home, boss: None


def doubt_a_label(home, boss):
    answer(boss, ["1"], "keep")
    with home.db.write() as session:
        agreed = session.get_one(Consensus, 1)
        session.add(
            Suspect(item_id=1, project_id=agreed.project_id, words=agreed.words, word="keep", doubt=1)
        )


def add_a_version(home, boss):
    with home.db.write() as session:
        project = get_project(session, "streaks")
        first = current_ensemble(session, project)
        folder = home.storage.write_ensemble(home.storage.ensemble_folder(first.folder))
        copy = Ensemble(folder=folder, recipe=first.recipe, thresholds=first.thresholds, outcome="A copy.")
        add_version(session, project, copy)


def upload_unscored(home, boss):
    boss.post(f"/api/v1{STREAKS}/datasets/spare/items", data=multipart({"spare.jpg": noise(99)}))
    with home.db.write() as session:
        session.execute(sa.text("UPDATE jobs SET state = 'cancelled'"))


STARTER_FILE = pack(STARTER, Card(kind="cutout", recipe="fast", project="other", version=1, outcome=""))


def keep_a_track(home, boss):
    answer(boss, ids_of(home, add_track(home, flyby(), dataset="tracked")), "keep")
    boss.post(f"/api/v1{STREAKS}/datasets/tracked/reports", json={"submitter": "A. Boss"})
    answer(boss, ids_of(home, add_track(home, flyby(), [2], dataset="tracked")), "keep")


SATELLITE = "\n".join(high_satellite(PALOMAR, MJD))


def finish_a_follow_up(home, boss):
    with home.db.write() as session:
        dataset = get_dataset(session, get_project(session, "orbits"), "seen")
        settings = {"years": 1, "first_year": 2030}
        session.add(FollowUp(dataset_id=dataset.id, version=1, settings=settings, finished_at=now()))


MODEL_FILES = [("rb_VGG6.architecture.json", b"{}"), ("rb_VGG6.weights.h5", b"HDF")]

# They run in this order in one home, so those that take something away come last.
FORMS = {
    "accounts.create_token": Case("/account"),
    "accounts.add_user": Case("/users", {"name": "bo", "password": PASSWORD}),
    "accounts.edit_user": Case("/users", {"password": "another one"}, which="/bo"),
    "projects.create": Case("/new-project", {"name": "zoo", "classes": "cat\ndog"}, which="images"),
    "projects.change": Case("/projects/zoo/members", {"class": "owl"}, asks=True),
    "projects.set_mapping": Case("/projects/zoo/members", {"class:cat": "real"}),
    "projects.set_member": Case(f"{STREAKS}/members", {"name": "bo", "role": "lead"}),
    "campaigns.create": Case(f"{STREAKS}/campaigns", {"size": "2"}),
    "campaigns.close": Case(f"{STREAKS}/campaigns"),
    "suspects.rank": Case(f"{STREAKS}/suspects"),
    "suspects.review": Case(f"{STREAKS}/suspects", prepare=doubt_a_label),
    "streaks.measure_completeness": Case(f"{STREAKS}/dashboard/nights/night"),
    "streaks.every_member": Case(f"{STREAKS}/ensembles/1"),
    "streaks.implants": Case(f"{STREAKS}/ensembles"),
    "streaks.import_models": Case(f"{STREAKS}/ensembles", {"files": MODEL_FILES}),
    "ensembles.retrain": Case(f"{STREAKS}/ensembles"),
    "jobs.cancel": Case(f"{STREAKS}/jobs"),
    "ensembles.promote": Case(f"{STREAKS}/ensembles", prepare=add_a_version),
    "ensembles.import_version": Case(f"{STREAKS}/ensembles", {"file": ("v.zip", STARTER_FILE)}),
    "items.score": Case(f"{STREAKS}/datasets/spare", prepare=upload_unscored),
    "items.test_only": Case(f"{STREAKS}/datasets/spare", asks=True),
    "scores.import_table": Case(
        f"{STREAKS}/ensembles", {"model": "mine", "file": ("s.csv", b"name,score\nspare.jpg,0.9\n")}
    ),
    "orbits.start_follow_up": Case(f"{ORBITS}/follow-up"),
    "orbits.label_by_follow_up": Case(f"{ORBITS}/follow-up", prepare=finish_a_follow_up),
    "objects.make_set": Case(f"{ORBITS}/objects?dataset=seen", {"name": "chosen"}),
    "objects.draw_campaign": Case(f"{ORBITS}/objects?dataset=seen"),
    "orbits.phos": Case(f"{ORBITS}/sets", {"name": "PHOs"}),
    "orbits.import_set": Case(f"{ORBITS}/sets", {"name": "fell", "file": ("f.csv", (HEADER + TC3).encode())}),
    "orbits.combine": Case(f"{ORBITS}/sets", {"name": "both"}),
    "orbits.relabel": Case(f"{ORBITS}/sets", {"label": "impactor"}, which="/seen/"),
    "orbits.freeze": Case(f"{ORBITS}/sets", asks=True, which="/seen/"),
    "orbits.simulate": Case(f"{ORBITS}/sets", {"name": "known"}),
    "tracks.add_satellites": Case(f"{STREAKS}/tracks", {"file": ("high.tle", SATELLITE.encode())}),
    "tracks.remove_satellites": Case(f"{STREAKS}/tracks", asks=True),
    "tracks.write_report": Case(f"{STREAKS}/tracks", {"submitter": "A. Boss"}, prepare=keep_a_track),
    "tracks.forget_report": Case(f"{STREAKS}/tracks", asks=True),
    "upkeep.delete_dataset": Case(f"{STREAKS}/datasets/spare/delete"),
    "upkeep.undelete": Case(f"{STREAKS}/deleted"),
    "upkeep.remove_campaign": Case(f"{STREAKS}/campaigns", asks=True),
    "imports.withdraw": Case(f"{STREAKS}/imports/1", asks=True),
    "upkeep.remove_project": Case(
        "/projects/zoo/members",
        asks=True,
        prepare=lambda _, boss: boss.put("/api/v1/projects/zoo/mapping", json={"mapping": {}}),
    ),
    "projects.remove_member": Case(f"{STREAKS}/members", asks=True, which="/bo/"),
    "accounts.revoke_token_of_user": Case("/users", asks=True),
    "accounts.revoke_token": Case("/account", asks=True),
    "accounts.change_password": Case("/account", {"current": PASSWORD, "password": "another one"}),
    "accounts.logout": Case("/account"),
    "accounts.login": Case("/login", {"username": "boss", "password": "another one"}),
}


def everything_stored(home):
    """Logins count by their owners, since logging in again replaces a login with its like."""
    with home.db.read() as session:
        return {
            name: sorted(
                map(repr, session.execute(sa.select(table.c.user_id if name == "logins" else table)))
            )
            for name, table in METADATA.tables.items()
            if name != "sent_forms"
        }


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_every_route_that_takes_a_form_has_a_case(app):
    posted_to = {
        rule.endpoint
        for rule in app.url_map.iter_rules()
        if "POST" in rule.methods
        and not rule.rule.startswith("/api/")
        and not app.view_functions[rule.endpoint].by_origin  # Zwickyverse's protocol, which has no pages
    }
    assert posted_to == FORMS.keys()


def test_every_form_that_is_sent_twice_acts_once(app, api, home):
    boss, routes = api("boss", "admin"), app.url_map.bind("")
    upload(boss, "night", [cutout_name(number) for number in range(8)])
    upload(boss, "seen", {"seen.csv": (HEADER + CERES).encode()}, project="orbits")
    upload(boss, "near", {"near.csv": (HEADER + APOPHIS).encode()}, project="orbits")
    browser = logged_in(app, "boss")
    del browser.environ_base["HTTP_X_CSRFTOKEN"]

    for endpoint, case in FORMS.items():
        case.prepare(home, boss)
        found = [
            form
            for form in forms_in(browser.get(case.page))
            if routes.match(path_of(form), "POST")[0] == endpoint and case.which in str(form)
        ]
        assert found, f"{case.page} has no form for {endpoint}"
        form, before = found[0].filled(**case.typed), everything_stored(home)
        assert form.fields.get("form_key"), f"the form for {endpoint} lacks csrf()"
        if case.asks:
            form = question_in(form.send(browser))
            assert form and everything_stored(home) == before, f"{endpoint} did not ask first"
        first, once = form.send(browser), everything_stored(home)
        second = form.send(browser)
        assert (first.status_code, second.location) == (302, first.location), endpoint
        shown = browser.get(second.location, follow_redirects=True)
        assert shown.status_code == 200, endpoint
        assert not re.findall(r'alert-danger text-break"[^>]*>(.*)<', shown.text), endpoint
        assert before != once, f"{endpoint} did nothing"
        assert everything_stored(home) == once, f"{endpoint} acted twice"
