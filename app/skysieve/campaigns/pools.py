"""What a campaign can be drawn from: the unlabelled items of some datasets, cut into score bands."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.batching import CHUNK
from skysieve.campaigns.requests import VERDICT, CampaignRequest
from skysieve.database import SHUFFLE_RANGE, shuffled
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.ensembles.services import current_ensemble
from skysieve.errors import Refused
from skysieve.items.models import Entry, Item
from skysieve.items.services import get_dataset
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.sampling import SHORTLIST, Band, Candidate

BINS = 20


class Stratum(NamedTuple):
    band: Band
    # The scores of a random share of the band, on the scale that puts the threshold at 0.5.
    scores: Sequence[float]


class Pool:
    def __init__(self, session: Session, project: Project, request: CampaignRequest) -> None:
        questions = list(project.taxonomy.questions)
        if request.question not in (choices := (VERDICT, *questions)):
            raise Refused(
                f"There is no question called {request.question}. Choose from: {', '.join(choices)}."
            )
        self._session, self._request = session, request
        self.datasets = list(dict.fromkeys(get_dataset(session, project, name) for name in request.datasets))
        self.ensemble: Ensemble | None = current_ensemble(session, project) if project.ensemble_id else None
        self._entries = sa.select(Entry.id).where(
            Entry.dataset_id.in_(dataset.id for dataset in self.datasets)
        )
        self._score: sa.SQLColumnExpression[Any] = Entry.verdict
        if self.ensemble and request.question != VERDICT:
            thresholds, score = self.ensemble.thresholds, Score.questions[request.question].as_float()
            above, below = (
                score * (1 - thresholds[request.question]),
                (1 - score) * thresholds[request.question],
            )
            self._score = above / (above + below)
            of_entry = sa.and_(Score.ensemble_id == self.ensemble.id, Score.item_id == Entry.item_id)
            # The paper's gates: a question is only asked of what passes the ones before it.
            gates = (
                Score.questions[q].as_float() >= thresholds[q]
                for q in questions[: questions.index(request.question)]
            )
            self._entries = self._entries.join(Score, of_entry).where(*gates)

    def strata(self) -> dict[str, Stratum]:
        """The bands that the request's strategy draws from, each in the order to take it."""
        request, score = self._request, self._score
        if not self.ensemble or request.strategy == "random":
            return {"random": self._shuffled(1, sa.true())}
        if request.strategy == "uncertainty":
            nearest = self._eligible(score.is_not(None)).order_by(sa.func.abs(score - PLAUSIBLE), Entry.id)
            chosen = (candidate._replace(at_random=False) for candidate in self._stream(nearest))
            return {"uncertain": Stratum(Band(1, self._count(self._entries), chosen), [])}
        return self.score_bands()

    def score_bands(self) -> dict[str, Stratum]:
        request, score = self._request, self._score
        return {
            "low": self._shuffled(request.low, score < request.mid_from),
            "mid": self._shuffled(request.mid, score.between(request.mid_from, request.mid_to)),
            "high": self._shuffled(request.high, score > request.mid_to),
        }

    def count_plausible(self) -> int:
        return self._count(
            self._eligible(Entry.verdict >= PLAUSIBLE).with_only_columns(Entry.item_id).distinct()
        )

    def _shuffled(self, share: float, within: sa.ColumnElement[bool]) -> Stratum:
        """A band in a seeded random order.

        Only the head of that order is looked up and sorted, since a draw seldom reads past it. So the size
        of a band that is larger than the head is an estimate, good to 2%.
        """
        place = shuffled(Entry.id, self._request.seed)
        entries = self._count(self._entries.where(within))
        cut = min(1, 2 * (self._request.size + SHORTLIST) / max(entries, 1))
        in_head = place < int(cut * SHUFFLE_RANGE)
        query = self._eligible(within).order_by(place, Entry.id)
        head = {id_: (group, score) for id_, group, score in self._session.execute(query.where(in_head))}

        def candidates() -> Iterator[Candidate]:
            yield from (Candidate(item_id, group) for item_id, (group, _) in head.items())
            yield from self._stream(query.where(~in_head)) if cut < 1 else ()

        return Stratum(
            Band(share, round(len(head) / cut), candidates()), [score for _, score in head.values()]
        )

    def _eligible(self, within: sa.ColumnElement[bool]) -> sa.Select[int, str, Any]:
        query = self._entries.with_only_columns(Entry.item_id, Item.group, self._score)
        return query.join(Item, Item.id == Entry.item_id).where(
            within,
            Item.pack.is_not(None),
            ~sa.exists().where(Consensus.item_id == Entry.item_id),
            ~in_bad_exposure(Entry.item_id),
        )

    def _stream(self, query: sa.Select[int, str, Any]) -> Iterator[Candidate]:
        for item_id, group, _ in self._session.execute(query.execution_options(yield_per=CHUNK)):
            yield Candidate(item_id, group)

    def _count(self, query: sa.Select[int]) -> int:
        return self._session.scalars(sa.select(sa.func.count()).select_from(query.subquery())).one()


def histogram(strata: dict[str, Stratum]) -> list[int]:
    """About how many items there are in each twentieth of the scale."""
    counts = np.zeros(BINS)
    for band, scores in strata.values():
        counts += np.histogram(scores, BINS, (0, 1))[0] * band.size / max(len(scores), 1)
    return [round(count) for count in counts]
