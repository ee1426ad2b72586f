from skysieve.jobs.registry import register_task
from skysieve.orbits.objects.tabulating import tabulate_task
from skysieve.orbits.objects.using import set_task

register_task("tabulate", tabulate_task, "live")
register_task("set_of_objects", set_task, "cpu")
