"""What a campaign can be drawn from: the unlabelled items of some datasets, cut into score bands."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.requests import VERDICT, CampaignRequest
from skysieve.core.batching import CHUNK
from skysieve.core.database import SHUFFLE_RANGE, shuffled
from skysieve.core.errors import Refused
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.ensembles.services import current_ensemble
from skysieve.items.damage import IS_WHOLE
from skysieve.items.models import Entry, Item
from skysieve.items.services import get_dataset
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.sampling import SHORTLIST, Band, Candidate

BINS = 20
_PREVIEW_SAMPLE = 3000


class Preview(NamedTuple):
    """How many unlabelled items there are, on the scale that puts the threshold at 0.5."""

    bands: dict[str, int]
    # By twentieths of the scale.
    histogram: list[int]
    # The bands whose counts are scaled up from a sample.
    estimated: list[str]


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
        self._threshold = PLAUSIBLE
        # Only the verdict has an index. A question's bands are counted from a sample.
        self._indexed = not self.ensemble or request.question == VERDICT
        if self.ensemble and not self._indexed:
            thresholds = self.ensemble.thresholds
            self._score = Score.questions[request.question].as_float()
            self._threshold = thresholds[request.question]
            of_entry = sa.and_(Score.ensemble_id == self.ensemble.id, Score.item_id == Entry.item_id)
            # The paper's gates: a question is only asked of what passes the ones before it.
            gates = (
                Score.questions[q].as_float() >= thresholds[q]
                for q in questions[: questions.index(request.question)]
            )
            self._entries = self._entries.join(Score, of_entry).where(
                Entry.ensemble_id == self.ensemble.id, *gates
            )

    def bands(self) -> dict[str, Band]:
        """The bands that the request's strategy draws from, each in the order to take it."""
        request, cuts = self._request, self._cuts()
        if self.ensemble and request.strategy == "uncertainty":
            return {"uncertain": Band(1, sum(each.size for each in self.datasets), self._nearest_first())}
        if not self.ensemble or request.strategy == "random":
            size = self._count(self._entries) if self._indexed else sum(self._sizes().values())
            return {"random": self._shuffled(1, sa.true(), size)}
        sizes = self._sizes()
        return {name: self._shuffled(getattr(request, name), cuts[name], sizes[name]) for name in cuts}

    def preview(self) -> Preview:
        preview = Preview(dict.fromkeys(self._cuts(), 0), [0] * BINS, [])
        for band, score, weight in self._sample():
            preview.bands[band] += weight
            place = int(_moved(score, self._threshold, PLAUSIBLE) * BINS)
            preview.histogram[min(place, BINS - 1)] += weight
            if weight > 1 and band not in preview.estimated:
                preview.estimated.append(band)
        return preview

    def _sample(self) -> Iterator[tuple[str, float, int]]:
        """Evenly spaced entries: each one's band and score, and how many entries it stands for.

        Where an index can count the bands, each is sampled by itself, so a small band is read whole.
        """
        cuts = self._cuts()
        if self._indexed:
            strata = [(within, self._count(self._entries.where(within))) for within in cuts.values()]
        else:
            strata = [(self._score.is_not(None), sum(each.size for each in self.datasets))]
        band_of = sa.case(*((cut, name) for name, cut in cuts.items()))
        for within, entries in strata:
            step = entries // _PREVIEW_SAMPLE + 1
            sample = self._eligible(sa.and_(Entry.id % step == 0, within))
            for band, score in self._session.execute(sample.with_only_columns(band_of, self._score)):
                yield band, score, step

    def _cuts(self) -> dict[str, sa.ColumnElement[bool]]:
        request, score = self._request, self._score
        start, end = (_moved(edge, PLAUSIBLE, self._threshold) for edge in (request.mid_from, request.mid_to))
        return {"low": score < start, "mid": score.between(start, end), "high": score > end}

    def _sizes(self) -> dict[str, int]:
        """About how many entries each band has."""
        if self._indexed:
            return {name: self._count(self._entries.where(within)) for name, within in self._cuts().items()}
        sizes = dict.fromkeys(self._cuts(), 0)
        for band, _, weight in self._sample():
            sizes[band] += weight
        return sizes

    def count_plausible(self) -> int:
        return self._count(
            self._eligible(Entry.verdict >= PLAUSIBLE).with_only_columns(Entry.item_id).distinct()
        )

    def _nearest_first(self) -> Iterator[Candidate]:
        """The bulk of a night, far from the threshold, is sorted only if a draw gets that far."""
        near = self._score.between(*(_moved(edge, PLAUSIBLE, self._threshold) for edge in (0.1, 0.9)))
        distance = sa.func.abs(_moved(self._score, self._threshold, PLAUSIBLE) - PLAUSIBLE)
        for within in (near, ~near):
            for candidate in self._stream(self._eligible(within).order_by(distance, Entry.id)):
                yield candidate._replace(at_random=False)

    def _shuffled(self, share: float, within: sa.ColumnElement[bool], entries: int) -> Band:
        """A band in a seeded random order.

        Only the head of that order is looked up and sorted, since a draw seldom reads past it. So the size
        of a band that is larger than the head is an estimate, good to 2%.
        """
        place = shuffled(Entry.id, self._request.seed)
        cut = min(1, 2 * (self._request.size + SHORTLIST) / max(entries, 1))
        in_head = place < int(cut * SHUFFLE_RANGE)
        query = self._eligible(within).order_by(place, Entry.id)
        head = list(dict.fromkeys(self._stream(query.where(in_head))))
        rest = self._stream(query.where(~in_head)) if cut < 1 else ()
        return Band(share, round(len(head) / cut), chain(head, rest))

    def _eligible(self, within: sa.ColumnElement[bool]) -> sa.Select[int, str]:
        query = self._entries.with_only_columns(Entry.item_id, Item.group)
        return query.join(Item, Item.id == Entry.item_id).where(
            within,
            IS_WHOLE,
            ~sa.exists().where(Consensus.item_id == Entry.item_id, Consensus.is_by_people()),
            ~in_bad_exposure(Entry.item_id),
        )

    def _stream(self, query: sa.Select[int, str]) -> Iterator[Candidate]:
        for item_id, group in self._session.execute(query.execution_options(yield_per=CHUNK)):
            yield Candidate(item_id, group)

    def _count(self, query: sa.Select[int]) -> int:
        return self._session.scalars(sa.select(sa.func.count()).select_from(query.subquery())).one()


def _moved(score: Any, threshold: float, to: float) -> Any:
    """A score, or a column of them, with its odds scaled so that the threshold lands on `to`."""
    if threshold == to:
        return score
    above, below = score * (1 - threshold) * to, (1 - score) * threshold * (1 - to)
    return above / (above + below)
