from skysieve.ensembles.scoring import plan_parts, score_part, score_task
from skysieve.jobs.registry import Parts, register_task

register_task("score", score_task, "live", Parts(plan_parts, score_part))
