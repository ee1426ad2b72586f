"""Every feature's tables."""

from skysieve.database import Base
from skysieve.features import modules_named

modules_named("models")
METADATA = Base.metadata
