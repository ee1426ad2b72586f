"""What this machine offers a process."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")

_SHARE = 128


@cache
def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's limit."""
    # Imported here, since most commands never ask and joblib takes a while to import.
    from joblib import cpu_count

    return int(cpu_count())


def shared_among_cores(run: Callable[[Sequence[T]], U], items: Sequence[T]) -> list[U]:
    """The results for each share of the items. A single share stays on the caller's thread.

    A reader of files already has a thread for each batch, and threads within those would slow it.
    """
    if len(items) <= _SHARE:
        return [run(items)]
    with ThreadPoolExecutor(usable_cores()) as threads:
        return list(threads.map(run, (items[at : at + _SHARE] for at in range(0, len(items), _SHARE))))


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
