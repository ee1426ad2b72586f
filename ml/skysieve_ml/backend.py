"""Keras, imported without TensorFlow's start-up chatter, and without the user's settings for other work."""

import os

from skysieve_ml.machine import usable_cores

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow counts the host's cores, even in a container that may use only a few.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(usable_cores()))
# TensorFlow leaves these kernels off on a processor with only AVX2, where they train up to twice as fast.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
# A keras.json may name another back end, channel order or precision. Nothing can be read or made under this.
os.environ["KERAS_HOME"] = os.devnull

# TensorFlow's native library writes its first notices straight to descriptor 2, before it reads the
# log level. An import error is still shown, since the descriptor is back by the time it is printed.
_stderr = os.dup(2)
try:
    with open(os.devnull, "wb") as _nowhere:
        os.dup2(_nowhere.fileno(), 2)
    import keras
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)

__all__ = ["keras"]
