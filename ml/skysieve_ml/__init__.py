"""SkySieve's science: arrays and files in and out, with no web framework and no database."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skysieve_ml.notebook import Model


def load(path: str | PathLike[str]) -> "Model":
    """A version from the file that `skysieve ensembles export` wrote, ready to score arrays or paths."""
    # Imported here, since every module of the package imports this one.
    from skysieve_ml.notebook import open_version

    return open_version(path)
