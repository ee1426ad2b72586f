from skysieve.ensembles.first_looks.services import describe_task
from skysieve.jobs.registry import register_task

register_task("first_looks", describe_task, "cpu")
