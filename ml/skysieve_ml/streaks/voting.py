"""Which of a family's members may vote, and how strict each must be.

Any one member can pass a cutout, so the most lenient sets the whole family's rate of false ones.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

# A member has learnt if it makes at most this share of the errors that always giving one answer would.
_LEARNT = 0.5
# The share of the validation cutouts that should fail which a family's best member may pass. Most are hard
# simulated ones, so far fewer of a real night's pass.
_FALSE_SHARE = {"rb": 0.1, "sl": 0.1, "kd": 0.02, "os": 0.02}
# Each other member may pass this share of that, so that a weak one adds little junk.
_OTHERS_SHARE = 0.1
# The lowest threshold. rb and sl may be more lenient than they were trained, since kd can still stop what
# they let through, but nothing brings back a streak that they stop.
_LOWEST = {"rb": -1.5, "sl": -1.5, "kd": 0.0, "os": 0.0}


def learnt(logits: Mapping[str, NDArray[np.float32]], passes: NDArray[np.bool_]) -> list[str]:
    """The members that have learnt, given their validation logits and which cutouts should pass."""
    guessing = min(passes.sum(), (~passes).sum())
    return [name for name, each in logits.items() if ((each >= 0) != passes).sum() <= _LEARNT * guessing]


def thresholds(
    family: str, logits: Mapping[str, NDArray[np.float32]], passes: NDArray[np.bool_]
) -> dict[str, float]:
    """The logit at which each member should pass a cutout."""

    def passing(name: str, share: float) -> float:
        junk = logits[name][~passes]
        return max(float(np.quantile(junk, 1 - share)), _LOWEST[family]) if len(junk) else 0.0

    share = _FALSE_SHARE[family]
    best = max(logits, key=lambda name: (logits[name][passes] >= passing(name, share)).sum())
    return {name: passing(name, share if name == best else share * _OTHERS_SHARE) for name in logits}
