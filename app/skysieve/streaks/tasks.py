from skysieve.jobs.registry import register_task
from skysieve.streaks.completeness import completeness_task
from skysieve.streaks.implants import implant_task
from skysieve.streaks.members import every_member_task
from skysieve.streaks.published import import_task

register_task("assess", completeness_task, "cpu")
register_task("every_member", every_member_task, "cpu")
register_task("implant", implant_task, "cpu")
register_task("import_models", import_task, "gpu")
