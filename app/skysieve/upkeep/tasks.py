from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.registry import register_task
from skysieve.projects.models import Project
from skysieve.upkeep.deleting import purge_datasets
from skysieve.upkeep.pruning import prune_embeddings, prune_jobs, prune_scores
from skysieve.upkeep.retention import drop_pixels
from skysieve.upkeep.sweeping import delete_retired_packs, retire_unused_packs
from skysieve.upkeep.verifying import add_checksums, check_known_damage
from skysieve_ml.contract import Progress


def tidy_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    check_known_damage(home)
    add_checksums(home, project)
    purged = purge_datasets(home, project)
    dropped = drop_pixels(home, project, progress)
    retire_unused_packs(home, project)
    packs = delete_retired_packs(home, project)
    scores = prune_scores(home, project, progress)
    prune_embeddings(home, project)
    jobs = prune_jobs(home, project)
    return (
        f"Removed {purged:,} deleted datasets, {packs:,} unused packs, {scores:,} old scores and "
        f"{jobs:,} old jobs, and dropped the pixels of {dropped:,} items."
    )


register_task("tidy", tidy_task, "cpu")
