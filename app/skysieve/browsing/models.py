import sqlalchemy as sa

from skysieve.items.models import Item

NAMES_AN_EXPOSURE = Item.group != Item.key

# An exposure's items. The rest are left out, since indexing their random keys would slow every upload.
sa.Index(
    "ix_items_exposure",
    Item.project_id,
    Item.group,
    sqlite_where=NAMES_AN_EXPOSURE,
    postgresql_where=NAMES_AN_EXPOSURE,
)
