from skysieve.jobs.registry import Parts, register_task
from skysieve.orbits.follow_up.labels import labelling_task
from skysieve.orbits.follow_up.services import follow_up_task
from skysieve.orbits.impactors import impactors_task, plan_parts, store_chunk
from skysieve.orbits.label_sets.services import pho_set_task

register_task("follow_up", follow_up_task, "cpu")
register_task("impactors", impactors_task, "cpu", Parts(plan_parts, store_chunk))
register_task("follow_up_labels", labelling_task, "cpu")
register_task("pho_set", pho_set_task, "cpu")
