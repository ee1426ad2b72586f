from skysieve.jobs.registry import register_task
from skysieve.review.suspects.services import rank_task

register_task("suspects", rank_task, "cpu")
