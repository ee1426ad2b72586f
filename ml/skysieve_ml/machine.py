"""What this machine offers a process."""

import shutil
from functools import cache
from pathlib import Path


@cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's limit."""
    # Imported here, since most commands never ask and joblib takes a while to import.
    from joblib import cpu_count

    return int(cpu_count())


def has_gpu() -> bool:
    """Whether Keras can train on one. Asking imports Keras, which takes seconds."""
    from skysieve_ml.backend import keras

    return bool(keras.distribution.list_devices("gpu"))


def has_bfloat16() -> bool:
    """Whether the processor has that precision, which is far slower than single where it does not."""
    description = Path("/proc/cpuinfo")
    return description.exists() and "avx512_bf16" in description.read_text()


def training_device() -> str:
    """What Keras trains on, to follow "on" in a sentence."""
    if has_gpu():
        return "a GPU"
    if shutil.which("nvidia-smi"):
        return "the processor, since TensorFlow cannot use the GPU here without skysieve[gpu]"
    return "the processor"
