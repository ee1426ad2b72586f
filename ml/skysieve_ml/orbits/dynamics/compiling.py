"""How kernels are compiled, and the vector arithmetic that they share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])
Vector = tuple[float, float, float]

# These are all the fast-math flags except those that assume that no value is infinite or NaN.
_FAST_MATH = {"afn", "arcp", "contract", "nsz", "reassoc"}


def compiled(function: Kernel) -> Kernel:
    """Compile once per machine, to run on any thread."""
    options: dict[str, Any] = {
        "forceinline": True,
        "nogil": True,
        "fastmath": _FAST_MATH,
        "error_model": "numpy",
        # This private option turns off reference counting, which is safe because no kernel allocates. Numba
        # has no public way to do so, and without it precise runs take 20% longer, and bulk runs 3 to 10%.
        "_nrt": False,
    }
    kernel = numba.njit(**options)(function)
    with suppress(RuntimeError):  # with no folder that it may write to, each process compiles for itself
        kernel.enable_caching()
    return cast(Kernel, kernel)


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def add(a: Vector, scale: float, b: Vector) -> Vector:
    """a + scale b"""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@compiled
def mix(of_a: float, a: Vector, of_b: float, b: Vector) -> Vector:
    return of_a * a[0] + of_b * b[0], of_a * a[1] + of_b * b[1], of_a * a[2] + of_b * b[2]
