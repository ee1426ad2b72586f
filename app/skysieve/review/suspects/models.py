import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base
from skysieve.labels.models import WordSet
from skysieve.projects.taxonomy import Words


class Suspect(Base):
    """One of the most doubted labels at the last ranking. It stops counting when the label changes."""

    __tablename__ = "suspects"

    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    words: Mapped[Words] = mapped_column(WordSet)
    # The word that is doubted most, and the model's chance that it is wrong.
    word: Mapped[str]
    doubt: Mapped[float]
