"""Every table, for Alembic."""

from skysieve.accounts import models as accounts
from skysieve.campaigns import models as campaigns
from skysieve.database import Base
from skysieve.ensembles import models as ensembles
from skysieve.items import models as items
from skysieve.jobs import models as jobs
from skysieve.labels import models as labels
from skysieve.projects import models as projects

__all__ = ["Base", "accounts", "campaigns", "ensembles", "items", "jobs", "labels", "projects"]
