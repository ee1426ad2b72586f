from skysieve.dashboard.assessing import assess_task

TASKS = {"assess": assess_task}
