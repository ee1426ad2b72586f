import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base


class FirstLook(Base):
    """An item's fixed description, made when it is first wanted. It can always be made again."""

    __tablename__ = "first_looks"

    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    # Little-endian float16.
    features: Mapped[bytes]
