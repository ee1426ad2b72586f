import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base


class WatchedFolder(Base):
    __tablename__ = "watched_folders"
    __table_args__ = (sa.UniqueConstraint("project_id", "path"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    # Bytes, as the file system has it: a name need not be text.
    path: Mapped[bytes]
    # Its modification time when everything in it was last found to be taken in for good.
    settled_ns: Mapped[int | None]


class WatchedFile(Base):
    """A file that was taken in whole. Its row goes when the file does."""

    __tablename__ = "watched_files"
    __table_args__ = ({"sqlite_with_rowid": False},)

    folder_id: Mapped[int] = mapped_column(sa.ForeignKey("watched_folders.id"), primary_key=True)
    # A hash of its name, because a night has a million.
    name_hash: Mapped[int] = mapped_column(primary_key=True)
    # A hash of its size and status time when it was read. Version 0.1.0 kept none.
    stamp: Mapped[int | None]
