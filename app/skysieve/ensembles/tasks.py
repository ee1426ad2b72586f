from skysieve.ensembles.scoring import score_task
from skysieve.ensembles.training import train_task

TASKS = {"score": score_task, "train": train_task}
