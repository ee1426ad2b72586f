"""Running an exported network in ONNX Runtime, which starts far sooner than TensorFlow."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.streaks.frames import turn
from skysieve_ml.streaks.rendering import Grey

# Frames per call. So few keep the activations in a core's own cache.
_BATCH = 8


class Network:
    """Runs on the calling thread, and on several at once."""

    def __init__(self, graph: Path) -> None:
        # ONNX Runtime sends telemetry unless this is set before it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(graph.read_bytes(), options, ["CPUExecutionProvider"])

    def run(self, frames: Grey, views: Sequence[int]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The row logits and the embeddings of one or more frames, each averaged over the views."""
        turned = np.concatenate([turn(frames, view) for view in views])[:, None]
        outputs = [
            self._session.run(None, {"frames": turned[start : start + _BATCH]})
            for start in range(0, len(turned), _BATCH)
        ]
        logits, embeddings = (
            np.concatenate(parts).reshape(len(views), len(frames), -1).mean(axis=0)
            for parts in zip(*outputs, strict=True)
        )
        return logits, embeddings
