"""The tasks that a job can run. Each package registers its own, in its `tasks.py`."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from skysieve.core.features import modules_named
from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress


class Done(NamedTuple):
    """A task's outcome as a sentence, and as data for a program. Ids in it are strings, as in the API."""

    message: str
    result: dict[str, Any]


# "live" is for what someone is waiting for, "cpu" for long work, and "gpu" for training.
Queue = Literal["live", "cpu", "gpu"]
# It returns at least a sentence. A task runs again after a crash, so it must be safe to repeat.
Run = Callable[[Home, Project, Job, Progress], Done | str]
Part = dict[str, Any]


class Parts(NamedTuple):
    """How several workers share a large job. The task itself runs after them, and does what they have left.

    So a part must be safe to do twice, and a command or a lone worker needs none.
    """

    plan: Callable[[Home, Project, Job], list[Part]]
    do: Callable[[Home, Project, Part, Progress], object]


class Task(NamedTuple):
    run: Run
    queue: Queue
    parts: Parts | None = None


_TASKS: dict[str, Task] = {}


def register_task(name: str, run: Run, queue: Queue, parts: Parts | None = None) -> None:
    _TASKS[name] = Task(run, queue, parts)


def task_named(name: str) -> Task:
    if name not in _TASKS:
        modules_named("tasks")
    if name not in _TASKS:
        raise LookupError(f"No worker could run {name!r}: register it in a tasks.py.")
    return _TASKS[name]
