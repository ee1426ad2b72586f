from skysieve.campaigns.drawing import draw_task

TASKS = {"draw": draw_task}
