"""A follow-up's results as labels, given by a program, so that any person's answer outranks them."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.core.batching import CHUNK, chunked
from skysieve.core.home import Home
from skysieve.items.editions import editions_of, is_edition_of
from skysieve.items.models import Entry
from skysieve.items.services import get_dataset
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.labels.models import Label
from skysieve.labels.services import infer, program_voter
from skysieve.orbits.follow_up.services import get_follow_up, results_of
from skysieve.orbits.models import Approach, FollowUp
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.orbits.ensemble import CLOSE_AU, HORIZON_YEARS

PROGRAM = "follow-up"


def queue_labelling(session: Session, project: Project, name: str, withdraw: bool) -> Job:
    name = get_dataset(session, project, name).name
    if not withdraw:
        get_follow_up(session, project, name)
    title = f"Withdraw the follow-up's labels from {name}" if withdraw else f"Label {name} by its follow-up"
    audit(session, f"asked to {title[0].lower()}{title[1:]} in {project.name}")
    return queue(session, project, "follow_up_labels", title, dataset=name, withdraw=withdraw)


def labelling_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    """Replace all that follow-ups have said of a dataset's objects."""
    name, withdraw = job.arguments["dataset"], job.arguments["withdraw"]
    with home.db.write() as session:
        voter = program_voter(session, PROGRAM)
    with home.db.read() as session:
        dataset = get_dataset(session, project, name)
        is_member = is_edition_of(project, Entry.item_id, Label.item_id), Entry.dataset_id + 0 == dataset.id
        earlier = sa.select(Label.item_id).where(Label.author_id == voter.id)
        stale = set(session.scalars(earlier.where(sa.exists().where(*is_member))))
        # An object may have left the dataset since it was followed and labelled.
        followed = sa.select(Approach.item_id).join(FollowUp).where(FollowUp.dataset_id == dataset.id)
        stale.update(session.scalars(earlier.where(Label.item_id.in_(followed))))
        results = {} if withdraw else _results(session, project, name)
        for chunk in chunked(results):
            stale.difference_update(*editions_of(session, project, chunk).values())
    labels: dict[int, tuple[str, ...]] = dict.fromkeys(stale, ())
    labels |= {item_id: (word,) for item_id, (word, _) in results.items()}
    changed = 0
    for number, some in enumerate(chunked(labels.items())):
        progress(number * CHUNK / len(labels), "Labelling")
        with home.db.write() as session:
            changed += infer(session, project, PROGRAM, dict(some))
    if withdraw:
        return f"Withdrew {changed:,} of the follow-up's labels from the objects of {name}."
    outcomes = list(results.values())
    return (
        f"Labelled {sum(word == 'impactor' for word, _ in outcomes):,} objects impactor and "
        f"{sum(word == 'benign' for word, _ in outcomes):,} benign, which changed {changed:,} labels. "
        f"The network had missed {outcomes.count(('impactor', False)):,} of the first, "
        f"and flagged {outcomes.count(('benign', True)):,} of the second."
    )


def _results(session: Session, project: Project, name: str) -> dict[int, tuple[str, bool]]:
    """Each followed item's word, and whether it was flagged.

    Staying away for less than the time that the ranking looks ahead does not show that an object is benign.
    """
    follow_up = get_follow_up(session, project, name)
    query = sa.select(Approach.item_id, Approach.distance_au, Approach.flagged)
    if follow_up.settings["years"] < HORIZON_YEARS:
        query = query.where(Approach.distance_au < CLOSE_AU)
    rows = session.execute(query.where(results_of(session, follow_up)))
    return {id_: ("impactor" if au < CLOSE_AU else "benign", flagged) for id_, au, flagged in rows}
