"""Running an exported network in ONNX Runtime, which starts far sooner than TensorFlow."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.onnx_session import open_session
from skysieve_ml.streaks.frames import turn


class Network:
    """Runs on the calling thread, and on several at once."""

    def __init__(self, graph: Path, batch: int = 16) -> None:
        """`batch` frames go in each call. More outgrow the cache; fewer wait more often for Python's lock."""
        self._batch = batch
        self._session = open_session(graph)

    def run(self, frames: Grey, views: Sequence[int] = (0,)) -> list[NDArray[np.float32]]:
        """The logits of one or more frames, and their embeddings if it has any, averaged over the views."""
        turned = frames if tuple(views) == (0,) else np.concatenate([turn(frames, view) for view in views])
        outputs = [
            self._session.run(None, {"frames": turned[start : start + self._batch, None]})
            for start in range(0, len(turned), self._batch)
        ]
        return [
            np.concatenate(parts).reshape(len(views), len(frames), -1).mean(axis=0)
            for parts in zip(*outputs, strict=True)
        ]
