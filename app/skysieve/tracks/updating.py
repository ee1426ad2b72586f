"""Bringing a dataset's tracks up to date: measure, identify, link, and look again among the rejected."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, fields

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.errors import Conflict
from skysieve.core.home import Home
from skysieve.ensembles.feed.services import announce_later
from skysieve.items.facts import Source, add_facts, remove_facts
from skysieve.items.models import Dataset
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import active_jobs
from skysieve.labels.services import infer
from skysieve.projects.models import Project
from skysieve.tracks.assembling import Outcome, assemble
from skysieve.tracks.identifying import identify
from skysieve.tracks.models import Night, Regrouping, ReportedStreak, Sighting
from skysieve.tracks.queueing import TASK, catalogue_datasets, contents_stamp, inputs_stamp, night_for
from skysieve.tracks.searching import read_rejected, worth_measuring
from skysieve.tracks.selection import KEEP, candidates_of, sightings_of, stamp
from skysieve.tracks.sightings import grouped_by, measure, merged
from skysieve.tracks.states import State
from skysieve_ml.contract import Progress
from skysieve_ml.progress import during

# The program whose labels say that a streak is a known object's, and the source of the metadata on tracks.
VOTER, SOURCE = "known objects", Source("tracks")
# An ensemble that passes more than this of a night is broken, and only its best are measured.
MAX_MEASURED = 20_000
_TRIES = 5
_NOTHING = Outcome()


def update(
    home: Home,
    project: Project,
    dataset: Dataset,
    progress: Progress,
    may_search: Callable[[], bool] = lambda: True,
) -> None:
    """The rejected cutouts take seconds for each million, so they come last, and only if `may_search`."""
    with home.db.read() as session:
        contents = contents_stamp(session, project, dataset)
        inputs = inputs_stamp(contents, candidates_of(session, project, dataset))
    measure_candidates(home, project, dataset, during(progress, 0, 0.3))
    identify(home, project, dataset, during(progress, 0.3, 0.5))
    relink(home, project, dataset)
    if may_search() and _search(home, project, dataset, contents, during(progress, 0.5, 0.9)):
        identify(home, project, dataset, during(progress, 0.9, 1))
        relink(home, project, dataset)
    with home.db.write() as session:
        if night := session.get(Night, dataset.id):
            night.updated_for = inputs


def catch_up(home: Home, project: Project, dataset: Dataset) -> None:
    """Take in the latest answers, for a request that cannot wait for the catalogues."""
    measure_candidates(home, project, dataset, lambda *_: None)
    relink(home, project, dataset)


def update_task(home: Home, project: Project, job: Job, progress: Progress) -> Done | str:
    with home.db.read() as session:
        dataset = session.get(Dataset, job.arguments["dataset_id"])
    if not dataset or dataset.deleted_at:
        return "The dataset has been deleted."

    def is_last() -> bool:
        """While cutouts are still pouring in, the search is left to the last of the jobs that they queue."""
        with home.db.read() as session:
            later = [each for each in active_jobs(session, project, TASK) if each.id > job.id]
        return job.in_command or not any(each.arguments == job.arguments for each in later)

    update(home, project, dataset, progress, is_last)
    with home.db.read() as session:
        count = session.scalar(
            sa.select(sa.func.count(Sighting.track.distinct())).filter_by(dataset_id=dataset.id)
        )
    message = f"{dataset.name} has {count:,} track{'s' * (count != 1)}."
    return Done(message, {"dataset": dataset.name, "tracks": count})


def measure_candidates(home: Home, project: Project, dataset: Dataset, progress: Progress) -> None:
    with home.db.read() as session:
        candidates = candidates_of(session, project, dataset).values()
    best = sorted(candidates, key=lambda each: (not each.kept, -(each.verdict or 0)))[:MAX_MEASURED]
    measure(home, project, dataset, {each.item_id: each.name for each in sorted(best)}, progress)


def _search(home: Home, project: Project, dataset: Dataset, contents: str, progress: Progress) -> bool:
    """Measure the rejected cutouts that are worth it, unless nothing has changed. True if there were any."""
    with home.db.read() as session:
        live = [
            each
            for each in sightings_of(session, dataset).values()
            if each.track and each.state != State.DITCHED
        ]
        night, has_orbits = session.get(Night, dataset.id), session.scalar(catalogue_datasets().limit(1))
    wanted = stamp(contents, project.ensemble_id, [(each.item_id, each.track) for each in live])
    if (night and night.searched_for == wanted) or not (live or has_orbits):
        return False
    names: dict[int, str] = {}
    for rejected in read_rejected(home, project, dataset, during(progress, 0, 0.6)):
        tracks = grouped_by((each.track, each) for each in live if each.station == rejected.station).values()
        paths = [merged(track).streaks for track in tracks]
        names |= worth_measuring(home, rejected, paths, during(progress, 0.6, 0.9))
    measure(home, project, dataset, dict(list(names.items())[:MAX_MEASURED]), during(progress, 0.9, 1))
    with home.db.write() as session:
        night_for(session, dataset).searched_for = wanted
    return bool(names)


def relink(home: Home, project: Project, dataset: Dataset) -> None:
    """Link what has been measured. It reads neither pixels nor catalogues, so a page can wait for it."""
    for _ in range(_TRIES):
        with home.db.read() as session:
            revision = session.scalar(sa.select(Night.revision).filter_by(dataset_id=dataset.id)) or 0
            candidates, sightings = candidates_of(session, project, dataset), sightings_of(session, dataset)
            standing = sa.select(Regrouping.groups).filter_by(dataset_id=dataset.id, undone=False)
            groups = [group for each in session.scalars(standing.order_by(Regrouping.id)) for group in each]
            reported = reported_names(session, dataset)
        outcomes = assemble(candidates, sightings, groups, reported)
        changed = {id_: outcome for id_, outcome in outcomes.items() if outcome != _stored(sightings[id_])}
        for chunk in chunked(changed):
            with home.db.write() as session:
                night = night_for(session, dataset)
                if night.revision != revision:
                    break
                night.revision = revision = revision + 1
                _store(session, project, {sightings[id_]: changed[id_] for id_ in chunk})
        else:
            return
    raise Conflict(f"The tracks of {dataset.name} are changing too fast to be linked. Try again in a moment.")


def reported_names(session: Session, dataset: Dataset) -> dict[int, str]:
    """The name under which each of a dataset's sightings was last reported, from whichever dataset."""
    query = sa.select(ReportedStreak.item_id, ReportedStreak.track).order_by(ReportedStreak.report_id)
    measured = sa.select(Sighting.item_id).filter_by(dataset_id=dataset.id)
    return dict(session.execute(query.where(ReportedStreak.item_id.in_(measured))).all())


def _stored(sighting: Sighting) -> Outcome:
    return Outcome(*(getattr(sighting, field.name) for field in fields(Outcome)))


def _store(session: Session, project: Project, outcomes: Mapping[Sighting, Outcome]) -> None:
    for sighting, outcome in outcomes.items():
        row = sa.update(Sighting).filter_by(dataset_id=sighting.dataset_id, item_id=sighting.item_id)
        session.connection().execute(row.values(asdict(outcome)))
    labels = {
        each.item_id: [KEEP] * new.confirmed
        for each, new in outcomes.items()
        if new.confirmed != each.confirmed
    }
    if labels:
        infer(session, project, VOTER, labels)
    facts = {
        each.item_id: _facts(new) for each, new in outcomes.items() if _facts(new) != _facts(_stored(each))
    }
    remove_facts(session, SOURCE, facts)
    add_facts(session, SOURCE, facts)
    # The feed does not repeat a lone streak only to say, as its first state, that it has not been checked.
    newsworthy = {
        each.item_id
        for each, new in outcomes.items()
        if each.state or new.state != State.NOT_CHECKED or new.track
    }
    announce_later(session, newsworthy & facts.keys())


def _facts(outcome: Outcome) -> dict[str, str | None]:
    """These are all text, so the gate hides them from a scanner who must still judge the item."""
    key = "satellite" if outcome.state == State.ARTIFICIAL else "known_object"
    return {
        "track": outcome.track,
        "track_state": outcome.state and str(outcome.state),
        key: outcome.identity,
    }
