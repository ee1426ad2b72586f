from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base


class CompletenessMeasurement(Base):
    """What an ensemble finds of implants in a dataset, and of the known objects in it."""

    __tablename__ = "assessments"

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), primary_key=True)
    ensemble_id: Mapped[int] = mapped_column(sa.ForeignKey("ensembles.id"), primary_key=True)
    # With at least the counts "implants" and "found", or empty where nothing could be implanted.
    implants: Mapped[dict[str, Any]]
    # "objects": a row for each item whose metadata names a known object.
    known: Mapped[dict[str, Any]]
