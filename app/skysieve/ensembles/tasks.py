from skysieve.ensembles.scoring import score_part_task, score_task
from skysieve.jobs.registry import register_task

register_task("score", score_task, "live")
register_task("score_part", score_part_task, "cpu")
