from skysieve.orbits.follow_up import follow_up_task
from skysieve.orbits.impactors import impactors_part_task, impactors_task

TASKS = {"follow_up": follow_up_task, "impactors": impactors_task, "impactors_part": impactors_part_task}
