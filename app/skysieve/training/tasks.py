from skysieve.jobs.registry import register_task
from skysieve.training.exchange import import_task
from skysieve.training.retraining import train_task
from skysieve.training.sets.services import combine_task

register_task("train", train_task, "gpu")
register_task("import_version", import_task, "live")
register_task("combine_sets", combine_task, "cpu")
