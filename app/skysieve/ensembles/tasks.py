from skysieve.ensembles.scoring import score_part_task, score_task
from skysieve.ensembles.training import train_task

TASKS = {"score": score_task, "score_part": score_part_task, "train": train_task}
