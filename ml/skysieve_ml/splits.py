"""The paper's 81/9/10 split, by a hash so that an item never changes sides as data is added."""

import hashlib

from skysieve_ml.contract import Split


def split_of(group: str) -> Split:
    percentile = int.from_bytes(hashlib.sha256(group.encode()).digest()[:8]) % 100
    return "train" if percentile < 81 else "validation" if percentile < 90 else "test"
