from sqlalchemy.orm import Session

from skysieve.items.entries import FREEZES
from skysieve.items.models import Dataset
from skysieve.training.sets.models import LabelSet


def last_member_if_frozen(session: Session, dataset: Dataset) -> int:
    labelling = session.get(LabelSet, dataset.id)
    return (labelling and labelling.last_entry_id) or 0


FREEZES.append(last_member_if_frozen)
