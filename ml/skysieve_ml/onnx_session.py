"""Opening a graph in ONNX Runtime."""

import os
from pathlib import Path
from typing import Any


def open_session(graph: Path | bytes) -> Any:
    """A session that runs on the calling thread, and on several at once."""
    # ONNX Runtime sends telemetry unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
