from datetime import datetime
from functools import lru_cache

import orjson
import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import IDS_NEVER_REUSED, Base, now
from skysieve.projects.taxonomy import Words


class WordSet(sa.TypeDecorator[Words]):
    """A set of words, stored as a sorted JSON list so that equal sets are equal text."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Words | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else orjson.dumps(sorted(value)).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Words | None:
        return None if value is None else _parse_words(value)


@lru_cache(maxsize=1024)
def _parse_words(text: str) -> Words:
    return frozenset(orjson.loads(text))


class WordList(sa.TypeDecorator[tuple[str, ...]]):
    """Words in order, stored as a JSON list."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: tuple[str, ...] | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else orjson.dumps(value).decode()

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> tuple[str, ...] | None:
        return None if value is None else _parse_list(value)


@lru_cache(maxsize=1024)
def _parse_list(text: str) -> tuple[str, ...]:
    return tuple(orjson.loads(text))


class Submission(Base):
    """One act of labelling, which one undo reverses: a key press, or a whole table."""

    __tablename__ = "submissions"
    __table_args__ = (sa.UniqueConstraint("author_id", "key"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    # Chosen by the sender, so that a retry is recognised.
    key: Mapped[str]
    origin: Mapped[str]  # "scanner", "ruling", "gold", "import", "program" or "undo"
    undone: Mapped[bool] = mapped_column(server_default=sa.false())
    created_at: Mapped[datetime] = mapped_column(default=now)


class Label(Base):
    """What a submission said of one item, and where that left its author's vote. Append-only."""

    __tablename__ = "labels"
    __table_args__ = (
        sa.Index(None, "author_id", "item_id"),  # one person's vote, and all their work
        IDS_NEVER_REUSED,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    submission_id: Mapped[int] = mapped_column(sa.ForeignKey("submissions.id"), index=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), index=True)
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    # One of `counting.Act`, with the words that it gave.
    act: Mapped[str] = mapped_column(server_default="answer")
    said: Mapped[tuple[str, ...]] = mapped_column(WordList, server_default="[]")
    # The author's whole vote afterwards, so their newest row has their current one.
    words: Mapped[Words] = mapped_column(WordSet)
    reason: Mapped[str | None]
    # What was said is also a lead's ruling. The newest that stands outweighs every other vote.
    ruling: Mapped[bool] = mapped_column(server_default=sa.false())


HAS_BALLOT = sa.text("ballot != '[]'")
HAS_LOT = sa.text("lot >= 0")


class Consensus(Base):
    """What the votes on an item add up to. An item is labelled exactly when it has a row here."""

    __tablename__ = "consensus"
    __table_args__ = (
        sa.Index(
            "ix_consensus_contested",
            "project_id",
            sqlite_where=sa.text("contested = 1"),
            postgresql_where=sa.text("contested"),
        ),
        # The conditions keep SQLite from preferring these two for other queries on a project.
        sa.Index(
            "ix_consensus_ballot",
            "project_id",
            "ballot",
            sqlite_where=HAS_BALLOT,
            postgresql_where=HAS_BALLOT,
        ),
        sa.Index(
            "ix_consensus_lot",
            *("project_id", "words", "lot", "item_id"),
            sqlite_where=HAS_LOT,
            postgresql_where=HAS_LOT,
        ),
    )

    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    words: Mapped[Words] = mapped_column(WordSet)
    # A question is tied, so the item trains nothing.
    disputed: Mapped[bool]
    # Tied, or settled only by a majority.
    contested: Mapped[bool] = mapped_column(server_default=sa.false())
    ruled: Mapped[bool] = mapped_column(server_default=sa.false())
    # People's votes, so none where only a program has labelled it.
    votes: Mapped[int] = mapped_column(server_default="1")
    # The votes that stand, as JSON: [author's id, words, is a ruling], with the newest ruling last.
    # Most items share theirs with many others, so agreement is worked out once for each distinct text.
    # Only an object's first edition has one, so that its votes count once.
    ballot: Mapped[str] = mapped_column(server_default="[]")
    # The item's place in a random order, in which `census` samples a class.
    lot: Mapped[int] = mapped_column(server_default="0")

    @classmethod
    def is_by_people(cls) -> sa.ColumnElement[bool]:
        """The condition that the label is more than a program's."""
        return (cls.votes > 0) | cls.ruled

    @classmethod
    def says(cls, word: str) -> sa.ColumnElement[bool]:
        """The condition that the agreed words include this one. LIKE would ignore case on SQLite."""
        text = sa.type_coerce(cls.words, sa.Text)
        return sa.func.replace(text, orjson.dumps(word).decode(), "", type_=sa.Text) != text


class Note(Base):
    """What one person has written about an item."""

    __tablename__ = "notes"

    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    text: Mapped[str]


class Gold(Base):
    """An item whose gold mark stands. Campaigns slip these in unannounced, to measure each scanner."""

    __tablename__ = "gold"

    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))


class BadExposure(Base):
    """A group of items that is kept out of training, campaigns and the candidates."""

    __tablename__ = "bad_exposures"

    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"), primary_key=True)
    group: Mapped[str] = mapped_column("group_key", primary_key=True)
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    created_at: Mapped[datetime] = mapped_column(default=now)
