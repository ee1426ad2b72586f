from skysieve.jobs.registry import register_task
from skysieve.tracks.queueing import TASK
from skysieve.tracks.updating import update_task

register_task(TASK, update_task, "cpu")
