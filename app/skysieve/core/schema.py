"""Every feature's tables."""

from skysieve.core.database import Base
from skysieve.core.features import modules_named

modules_named("models")
METADATA = Base.metadata
