"""The one gate that decides what a person may see of an item.

A scanner is blind to an item that a campaign may yet ask them about. To them it has a name, a picture and
its measurements, but no score, no other person's vote or note, and no words. So whatever is chosen, counted
or ordered by any of those must leave it out, with `Viewer.sees`, or its place would give them away.
A synthetic item is named for what it was made to be, so its name is hidden too: see `Viewer.names`.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.campaigns.handout import awaiting_answers, awaits_answer
from skysieve.core.lists import among_few
from skysieve.items.editions import any_edition, with_editions
from skysieve.items.models import Item
from skysieve.items.synthetic import in_place_of, is_synthetic
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project

ItemId = sa.SQLColumnExpression[int]


class Viewer(NamedTuple):
    user: User
    project: Project
    is_lead: bool

    def is_blind_to(self, item_id: ItemId) -> sa.ColumnElement[bool]:
        """The condition that an item's score, votes and words are hidden. A lead is blind to nothing."""
        if self.is_lead:
            return sa.false()
        if not kind_of(self.project).has_editions:
            return awaits_answer(self.user, item_id)
        # Every edition shows its object's votes.
        return any_edition(item_id, partial(awaits_answer, self.user))

    def sees(self, item_id: ItemId) -> sa.ColumnElement[bool]:
        return ~self.is_blind_to(item_id)

    def among_the_blind(self, item_id: ItemId) -> sa.ColumnElement[bool]:
        """`is_blind_to` for listing those items: it starts from the campaigns, and not from a whole night."""
        if self.is_lead:
            return sa.false()
        awaiting = awaiting_answers(self.user)
        if kind_of(self.project).has_editions:
            return among_few(item_id, with_editions(awaiting))
        return item_id.in_(awaiting)

    def is_denied_the_name_of(self, item_id: ItemId) -> sa.ColumnElement[bool]:
        return sa.and_(is_synthetic(self.project, item_id), self.is_blind_to(item_id))

    def names(self, session: Session, named: Sequence[tuple[int, str]]) -> list[str]:
        """What to call each of up to a chunk of items, which are given with their own names."""
        listed = Item.id.in_([item_id for item_id, _ in named])
        denied = set(session.scalars(sa.select(Item.id).where(listed, self.is_denied_the_name_of(Item.id))))
        return [in_place_of(name, item_id) if item_id in denied else name for item_id, name in named]

    def as_scanner(self) -> "Viewer":
        """For what is shown beside the answer keys, where a lead judges blind like anyone else."""
        return self._replace(is_lead=False)

    def measurements_in(self, meta: Mapping[str, Any]) -> dict[str, Any]:
        """The metadata that is shown of a blind item. Words and flags can give the answer away."""
        synthetic = kind_of(self.project).synthetic_key
        return {key: value for key, value in meta.items() if type(value) in (int, float) and key != synthetic}
