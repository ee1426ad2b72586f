import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base


class ZwickyverseId(Base):
    """A project or dataset that came by way of Zwickyverse, where ids are fixed and names may repeat."""

    __tablename__ = "zwickyverse_ids"

    id: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    # None in the project's own row.
    dataset_id: Mapped[int | None] = mapped_column(sa.ForeignKey("datasets.id", ondelete="CASCADE"))
    # The name as it was given, which ours may have had to change.
    title: Mapped[str]
