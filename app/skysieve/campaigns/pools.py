"""What a campaign can be drawn from: the unlabelled items of some datasets, cut into score bands."""

from collections.abc import Collection, Iterator
from itertools import chain, takewhile
from typing import Any, NamedTuple, TypeVar

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.requests import FAR_BELOW, UNSURE, VERDICT, CampaignRequest
from skysieve.core.batching import CHUNK
from skysieve.core.database import SHUFFLE_RANGE, row_by_row, shuffled
from skysieve.core.errors import Refused
from skysieve.core.lists import among, among_few
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.predictions import class_named, score_for
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.ensembles.services import current_ensemble
from skysieve.items.damage import IS_WHOLE
from skysieve.items.membership import ends_of
from skysieve.items.models import Entry, Item
from skysieve.items.services import get_dataset
from skysieve.kinds.registry import kind_of
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.sampling import SHORTLIST, Band, Candidate

Query = TypeVar("Query", bound=sa.Select[*tuple[Any, ...]])

BINS = 20
_PREVIEW_SAMPLE = 3000
_LARGE_BAND = 100_000
# About as many entries can be read from a band's index in the time that it takes to look one up by its id.
_READ_FOR_A_LOOKUP = 50
_COUNTED_EXACTLY = 20_000


class Preview(NamedTuple):
    """How many unlabelled items there are, on the scale that puts the threshold at 0.5."""

    bands: dict[str, int]
    # By twentieths of the scale.
    histogram: list[int]
    # The bands whose counts are scaled up from a sample.
    estimated: list[str]


class Pool:
    def __init__(
        self, session: Session, project: Project, request: CampaignRequest, leave_out: Collection[int] = ()
    ) -> None:
        self._session, self._request, self._project = session, request, project
        self.datasets = list(dict.fromkeys(get_dataset(session, project, name) for name in request.datasets))
        self.ensemble: Ensemble | None = current_ensemble(session, project) if project.ensemble_id else None
        # Where a project has its own classes, the bands are of confidence, and there is no threshold.
        self.by_confidence = kind_of(project).predicts_classes
        self.find = class_named(project, request.find) if request.find else None
        self.edges = request.mid_from or (UNSURE if self.by_confidence else FAR_BELOW), request.mid_to
        self._check()
        self._everything = sum(each.size for each in self.datasets)
        self._in_datasets = Entry.dataset_id.in_(dataset.id for dataset in self.datasets)
        self._of_any_dataset = sa.select(Entry.id).where(
            Entry.item_id.in_(_written_out(request.item_ids)) if request.item_ids is not None else sa.true(),
            Entry.item_id.not_in(_written_out(leave_out)) if leave_out else sa.true(),
        )
        self._entries = self._of_any_dataset.where(self._in_datasets)
        self._score: sa.SQLColumnExpression[Any] = Entry.verdict
        self._threshold = PLAUSIBLE
        # Only the verdict has an index. A question's bands are counted from a sample.
        self._indexed = not self.ensemble or request.question == VERDICT
        if self.ensemble and not self._indexed:
            self._score, self._threshold = (
                score_for(request.question),
                self.ensemble.thresholds[request.question],
            )
            self._entries = self._with_scores(self._entries, self.ensemble, request.question)

    def _check(self) -> None:
        request, (start, end) = self._request, self.edges
        choices = VERDICT, *(self.ensemble.thresholds if self.ensemble else ())
        if request.question not in choices:
            raise Refused(
                f"There is no question called {request.question}. Choose from: {', '.join(choices)}."
            )
        if not self.ensemble and request.strategy in ("bands", "uncertainty"):
            raise Refused(
                f"The {request.strategy} strategy needs scores, and {self._project.name} has none yet. "
                "Start with spread or random, label that campaign, and train."
            )
        if self.by_confidence and start > end:
            raise Refused("The mid band must start below where it ends.")
        if not self.by_confidence and not start <= PLAUSIBLE <= end:
            raise Refused("The mid band must start at 0.5 or below, and end at 0.5 or above.")

    def _with_scores(self, entries: Query, ensemble: Ensemble, question: str) -> Query:
        """The paper's gates: a question is only asked of what passes the ones before it."""
        earlier = takewhile(
            lambda each: each != question, () if self.by_confidence else self._project.taxonomy.questions
        )
        gates = (
            score_for(each) >= ensemble.thresholds[each] for each in earlier if each in ensemble.thresholds
        )
        of_entry = sa.and_(Score.ensemble_id == ensemble.id, Score.item_id == Entry.item_id)
        return entries.join(Score, of_entry).where(Entry.ensemble_id == ensemble.id, *gates)

    def bands(self) -> dict[str, Band]:
        """The bands that the request's strategy draws from, each in the order to take it."""
        request, cuts, everything = self._request, self._cuts(), self._everything
        if likeliest := self._likeliest_first():
            return {"high": Band(1, everything, likeliest)}
        if self.ensemble and request.strategy == "uncertainty" and not self.find:
            return {"uncertain": Band(1, everything, self._least_sure_first())}
        takes_whole_list = request.item_ids is not None and len(request.item_ids) <= request.size
        if not self.ensemble or request.strategy == "random" or self.find or takes_whole_list:
            size = self._size() if self._indexed else sum(self._sizes().values())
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
            strata = [(cuts[name], size) for name, size in self._sizes().items()]
        else:
            strata = [(self._score.is_not(None), self._everything)]
        band_of = sa.case(*((cut, name) for name, cut in cuts.items()))
        for within, entries in strata:
            step = entries // _PREVIEW_SAMPLE + 1
            sample = _drawable(self._one_in(step, entries, within))
            for band, score in self._session.execute(sample.with_only_columns(band_of, self._score)):
                yield band, score, step

    def _one_in(self, step: int, entries: int, within: sa.ColumnElement[bool]) -> sa.Select[int]:
        """Evenly spaced entries of a band. They are listed where that is quicker than reading it."""
        if entries >= _LARGE_BAND:
            ends = (self._session.execute(sa.select(*ends_of(each))).one() for each in self.datasets)
            ranges = [range(first + -first % step, last + 1, step) for first, last in ends if first]
            if sum(map(len, ranges)) < entries / 10:
                # Behind a subquery, so that the database starts from these ids and not from the band.
                listed = sa.select(Entry.id).where(among(Entry.item_id, set(chain(*ranges)))).correlate(None)
                if not self._indexed:
                    return self._entries.where(Entry.id.in_(listed), within)
                # SQLite would rather read all of the index by score, which has every column that is wanted.
                return self._of_any_dataset.where(Entry.id.in_(listed), row_by_row(self._in_datasets, within))
        return self._entries.where(Entry.item_id % step == 0, within)

    def _cuts(self) -> dict[str, sa.ColumnElement[bool]]:
        score = self._score
        start, end = (_moved(edge, PLAUSIBLE, self._threshold) for edge in self.edges)
        return {"low": score < start, "mid": score.between(start, end), "high": score > end}

    def _size(self) -> int:
        """About how many entries there are, in a band or not."""
        return self._everything if self._request.item_ids is None else self._count(self._entries)

    def _sizes(self) -> dict[str, int]:
        """About how many entries each band has."""
        cuts = self._cuts()
        sizes = dict.fromkeys(cuts, 0)
        if not self._indexed:
            for band, _, weight in self._sample():
                sizes[band] += weight
            return sizes
        # One band holds nearly all of a night, so it is not counted: it has what the others leave.
        bulk = "high" if self.by_confidence else "low"
        sizes |= {name: self._count(self._entries.where(cuts[name])) for name in cuts if name != bulk}
        unscored = self._count(self._entries.where(Entry.verdict.is_(None)))
        return sizes | {bulk: max(self._size() - unscored - sum(sizes.values()), 0)}

    def count_plausible(self) -> int:
        """Exact for a night or two. Beyond that it is estimated, as the size of a large band is."""
        plausible = Entry.verdict >= PLAUSIBLE
        if (entries := self._count(self._entries.where(plausible))) > _COUNTED_EXACTLY:
            return self._shuffled(1, plausible, entries).size
        return self._count(self._eligible(plausible).with_only_columns(Entry.item_id).distinct())

    def _likeliest_first(self) -> Iterator[Candidate] | None:
        """The order of a hunt, if the request is one and the ensemble has a score for what it is after."""
        if not self.find or not self.ensemble:
            return None
        taxonomy = self._project.taxonomy
        scored = self.find if self.by_confidence else taxonomy.question_of[self.find]
        if scored not in self.ensemble.thresholds:
            return None
        is_denial = not self.by_confidence and self.find != taxonomy.questions[scored][0]
        query = self._eligible(sa.true())
        if not self.by_confidence and self.find == taxonomy.keeper:
            query = query.where(Entry.verdict.is_not(None)).order_by(Entry.verdict.desc())
        else:
            query = self._with_scores(query, self.ensemble, scored) if self._indexed else query
            query = query.order_by(score_for(scored) if is_denial else score_for(scored).desc())
        return (each._replace(at_random=False) for each in self._stream(query.order_by(Entry.id)))

    def _least_sure_first(self) -> Iterator[Candidate]:
        """The bulk of a night, far from the threshold, is sorted only if a draw gets that far."""
        near: sa.ColumnElement[bool]
        near = self._score.between(*(_moved(edge, PLAUSIBLE, self._threshold) for edge in (0.1, 0.9)))
        distance: sa.SQLColumnExpression[Any] = sa.func.abs(
            _moved(self._score, self._threshold, PLAUSIBLE) - PLAUSIBLE
        )
        if self.by_confidence and self._indexed:
            near, distance = Entry.verdict < UNSURE, Entry.verdict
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
        end = int(cut * SHUFFLE_RANGE)
        in_head = place < end
        query = self._eligible(within).order_by(place, Entry.id)
        ids = self._ids_in_head(end, entries)
        # The head is found first, from the index alone, so that only its own items are looked up.
        from_band = among_few(Entry.id, self._entries.where(within, in_head).correlate(None))
        found = from_band if ids is None else among(Entry.id, ids)
        head = list(dict.fromkeys(self._stream(query.where(found))))
        rest = self._stream(query.where(~in_head)) if cut < 1 else ()
        return Band(share, round(len(head) / cut), chain(head, rest))

    def _ids_in_head(self, end: int, entries: int) -> list[int] | None:
        """Every id that comes before `end`, where looking those up is quicker than reading the band."""
        if self._session.get_bind().dialect.name == "sqlite" or entries < _LARGE_BAND:
            return None
        first, last = self._session.execute(sa.select(sa.func.min(Entry.id), sa.func.max(Entry.id))).one()
        if (last - first) * end / SHUFFLE_RANGE > entries / _READ_FOR_A_LOOKUP:
            return None
        blocks = (
            np.arange(start, min(start + _LARGE_BAND, last + 1))
            for start in range(first, last + 1, _LARGE_BAND)
        )
        return [id_ for ids in blocks for id_ in ids[shuffled(ids, self._request.seed) < end].tolist()]

    def _eligible(self, within: sa.ColumnElement[bool]) -> sa.Select[int, str]:
        return _drawable(self._entries.where(within))

    def _stream(self, query: sa.Select[int, str]) -> Iterator[Candidate]:
        for item_id, group in self._session.execute(query.execution_options(yield_per=CHUNK)):
            yield Candidate(item_id, group)

    def _count(self, query: sa.Select[int]) -> int:
        return self._session.scalars(sa.select(sa.func.count()).select_from(query.subquery())).one()


def _drawable(entries: sa.Select[int]) -> sa.Select[int, str]:
    """The items of these entries that are whole, unlabelled and not set aside, each with its group."""
    query = entries.with_only_columns(Entry.item_id, Item.group).join(Item, Item.id == Entry.item_id)
    return query.where(
        IS_WHOLE,
        ~sa.exists().where(Consensus.item_id == Entry.item_id, Consensus.is_by_people()),
        ~in_bad_exposure(Entry.item_id),
    )


def _written_out(item_ids: Collection[int]) -> sa.BindParameter[list[int]]:
    """As part of the statement, since a list can be longer than the databases' limits on parameters."""
    return sa.bindparam(None, list(item_ids), expanding=True, literal_execute=True)


def _moved(score: Any, threshold: float, to: float) -> Any:
    """A score, or a column of them, with its odds scaled so that the threshold lands on `to`."""
    if threshold == to:
        return score
    above, below = score * (1 - threshold) * to, (1 - score) * threshold * (1 - to)
    return above / (above + below)
