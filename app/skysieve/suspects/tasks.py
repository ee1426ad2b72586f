from skysieve.suspects.services import rank_task

TASKS = {"suspects": rank_task}
