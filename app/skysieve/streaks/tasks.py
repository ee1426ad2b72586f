from skysieve.streaks.implants import implant_task
from skysieve.streaks.members import every_member_task
from skysieve.streaks.published import import_task

TASKS = {"every_member": every_member_task, "implant": implant_task, "import_models": import_task}
