from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.registry import register_task
from skysieve.projects.models import Project
from skysieve.upkeep.deleting import purge_datasets
from skysieve.upkeep.retention import delete_retired_packs, drop_pixels
from skysieve_ml.contract import Progress


def tidy_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    purged = purge_datasets(home, project)
    dropped = drop_pixels(home, project, progress)
    delete_retired_packs(home, project)
    return f"Removed {purged:,} deleted datasets, and dropped the pixels of {dropped:,} items."


register_task("tidy", tidy_task, "cpu")
