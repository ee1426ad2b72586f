from skysieve.campaigns.drawing import draw_task
from skysieve.campaigns.redrawing import redraw_task
from skysieve.jobs.registry import register_task

register_task("draw", draw_task, "live")
register_task("redraw", redraw_task, "live")
