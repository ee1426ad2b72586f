"""A hunt for a class that no ensemble knows yet, among what looks most like its first examples."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import sqlalchemy as sa

from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.first_looks.services import first_embeddings
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.likeness import likeness_to
from skysieve_ml.sampling import Candidate

_EXAMPLES, _SEARCHED = 200, 20_000


def most_like_examples(
    home: Home, project: Project, word: str, shuffled: Iterator[Candidate]
) -> Iterator[Candidate]:
    query = sa.select(Consensus.item_id).where(Consensus.project_id == project.id, Consensus.says(word))
    with home.db.read() as session:
        examples = session.scalars(query.order_by(Consensus.item_id.desc()).limit(_EXAMPLES)).all()
    if not examples:
        raise Refused(f"Nothing is labelled {word} yet. Label an example or two, and then look for more.")
    candidates = {candidate.id: candidate for candidate in islice(shuffled, _SEARCHED)}
    vectors = first_embeddings(home, project, [*examples, *candidates])
    item_ids = np.array(list(vectors))
    if not (is_example := np.isin(item_ids, examples)).any():
        raise Refused(f"The pictures that are labelled {word} can no longer be read.")
    order = np.argsort(-likeness_to(is_example, np.stack(list(vectors.values()))), kind="stable")
    return (
        candidates[id_]._replace(at_random=False) for id_ in item_ids[order].tolist() if id_ in candidates
    )
