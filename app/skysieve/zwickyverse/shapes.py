"""Our projects, labels and images, in the shapes that Zwickyverse gives them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.database import now
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.core.storage import Location
from skysieve.items.damage import read_contents
from skysieve.items.models import LOCATION, Dataset, Entry, Item
from skysieve.items.services import image_kind, list_datasets
from skysieve.items.synthetic import in_place_of, is_synthetic
from skysieve.labels.counting import Act
from skysieve.labels.models import Consensus
from skysieve.labels.services import has_voted, replace_votes, words_in_order
from skysieve.projects.models import Project
from skysieve.projects.services import list_members
from skysieve.projects.vocabulary import Vocabulary, classes_of
from skysieve.review.blindness import Viewer
from skysieve.transfer.exports.zipping import Member, one_part, zip_stream
from skysieve.zwickyverse.ids import identities

ROLES = {"lead": "admin", "scanner": "user"}


def _blind_path(entry_id: int, item_id: int, name: str, synthetic: bool) -> str:
    """A folder can name a class, so a number takes its place for someone who must judge the file blind."""
    return f"{entry_id}/{in_place_of(name, item_id) if synthetic else name}"


def project_json(session: Session, project: Project, user: User, role: str) -> dict[str, Any]:
    named = identities(session, project)
    datasets = {each.id: each for each in list_datasets(session, project)}
    # "+ 0" has SQLite start from the labels, which are far fewer than the entries. GROUP BY would undo that.
    query = sa.select(Entry.dataset_id, has_voted(user.id, Consensus.item_id))
    query = query.join_from(Consensus, Entry, Entry.item_id == Consensus.item_id + 0)
    counts = Counter(map(tuple, session.execute(query.where(Consensus.project_id == project.id))))
    changed = max((dataset.grown_at for dataset in datasets.values()), default=now())

    def dataset_json(dataset: Dataset) -> dict[str, Any]:
        mine = counts[dataset.id, True]
        anyones = mine + counts[dataset.id, False]
        facts = {
            "name": named[dataset.id].title,
            "description": dataset.description,
            "num_files": dataset.size,
        }
        return (
            facts
            | {"num_classified": mine}
            | ({"num_classified_all_users": anyones} if role == "lead" else {})
        )

    members = {
        member.user.name: {"role": ROLES[member.acting_role]} for member in list_members(session, project)
    }
    return {
        "_id": named[None].id,
        "name": named[None].title,
        "description": project.description,
        "classes": sorted(classes_of(project.taxonomy)),
        "last_modified": {"$date": int(changed.replace(tzinfo=UTC).timestamp() * 1000)},
        "role": ROLES[role],
        **({"users": members} if role == "lead" else {}),
        "datasets": {each.id: dataset_json(datasets[key]) for key, each in named.items() if key in datasets},
    }


def classifications(
    session: Session, project: Project, dataset: Dataset, user: User | None
) -> dict[str, list[str]]:
    """One person's classes for each file, or everyone's joined, with the agreed ones first.

    DeepStreaks trains on the first of each list.
    """
    taxonomy, classes = project.taxonomy, sorted(classes_of(project.taxonomy))
    query = sa.select(Entry.item_id, Entry.path, Consensus.words).join(
        Consensus, Consensus.item_id == Entry.item_id
    )
    labels = {}
    for rows in chunked(
        session.execute(query.where(Entry.dataset_id == dataset.id).order_by(Entry.id)).all()
    ):
        votes = words_in_order(session, [item_id for item_id, _, _ in rows])
        for item_id, path, agreed in rows:
            said = [
                dict.fromkeys([*words, *sorted(taxonomy.closure(words))])
                for id_, words in votes[item_id].items()
                if not user or id_ == user.id
            ]
            if ticks := [name for words in said for name in words if name in classes]:
                labels[one_part(path)] = ticks if user else sorted(ticks, key=lambda name: name not in agreed)
    return labels


def classify(
    home: Home, project: Project, dataset: Dataset, user: User, labels: Mapping[str, Sequence[str]]
) -> None:
    """Set a person's classes for the files named. Unlike Zwickyverse's save, it leaves the others alone."""
    vocabulary = Vocabulary(project.taxonomy)
    with home.db.read() as session:
        entries = sa.select(
            Entry.path, Entry.id, Entry.item_id, Entry.name, is_synthetic(project, Entry.item_id)
        )
        rows = session.execute(entries.where(Entry.dataset_id == dataset.id)).all()
    items = {one_part(_blind_path(*row[1:])): row.item_id for row in rows}
    items |= {one_part(row.path): row.item_id for row in rows}
    if unknown := labels.keys() - items.keys():
        raise Refused(f"{dataset.name} has no file called {min(unknown)!r}.")
    votes = {items[name]: vocabulary.in_order(ticks) for name, ticks in labels.items()}
    for words in set(votes.values()):
        project.taxonomy.check(words)
    for chunk in chunked(votes.items()):
        with home.db.write() as session:
            replace_votes(session, project, user, dict(chunk), Act.ANSWER)


def flat_zip(home: Home, viewer: Viewer, dataset: Dataset) -> Iterator[bytes]:
    image_kind(viewer.project)
    synthetic = is_synthetic(viewer.project, Entry.item_id)
    is_hidden = sa.and_((Entry.path != Entry.name) | synthetic, viewer.is_blind_to(Entry.item_id))
    query = sa.select(is_hidden, Entry.path, Entry.id, Entry.item_id, Entry.name, synthetic, *LOCATION)
    query = query.join_from(Entry, Item)
    query = query.where(Entry.dataset_id == dataset.id, Item.pack.is_not(None)).order_by(Entry.id)

    def members() -> Iterator[Member]:
        for rows in chunked(home.db.rows(query)):
            files = {_blind_path(*row[2:6]) if row[0] else row.path: row[6:] for row in rows}
            contents = read_contents(home, {path: Location._make(at) for path, at in files.items()})
            yield from ((one_part(path), content) for path, content in contents.items())

    return zip_stream(members())
