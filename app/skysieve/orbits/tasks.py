from skysieve.orbits.follow_up import follow_up_task
from skysieve.orbits.impactors import impactors_part_task, impactors_task
from skysieve.orbits.label_sets import pho_set_task
from skysieve.sets.services import combine_task

TASKS = {
    "combine_sets": combine_task,
    "follow_up": follow_up_task,
    "impactors": impactors_task,
    "impactors_part": impactors_part_task,
    "pho_set": pho_set_task,
}
