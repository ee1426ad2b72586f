import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base


class Alias(Base):
    __tablename__ = "aliases"
    __table_args__ = (sa.Index(None, "project_id", "key"), {"sqlite_with_rowid": False})

    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"), primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str]


class AliasSource(Base):
    __tablename__ = "alias_sources"
    __table_args__ = ({"sqlite_with_rowid": False},)

    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"), primary_key=True)
    alias: Mapped[str] = mapped_column(primary_key=True)
    # 0 for a source that cannot be withdrawn.
    import_id: Mapped[int] = mapped_column(primary_key=True)
