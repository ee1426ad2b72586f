"""Keras, imported without TensorFlow's start-up chatter."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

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
