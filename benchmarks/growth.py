"""Work that must not grow faster than what is asked for.

In the home of a million items, a retrain's random sample is taken, beside a sort of the whole project. Its
examples are gathered and checked. A `spread` campaign of 100,000 is then drawn, beside one of 10,000.
Times are of the processor, in this process.
"""

import time
from collections.abc import Callable, Iterator

import sqlalchemy as sa
from benchmarks.big_home import DATASET, big_home
from benchmarks.harness import Bench, Figure

from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.database import shuffled
from skysieve.core.home import Home
from skysieve.items.editions import is_listed
from skysieve.items.models import Item
from skysieve.items.sampling import at_random
from skysieve.projects.models import Project
from skysieve.projects.services import get_project
from skysieve.training.snapshots import SAMPLE_SIZE, gather


def measure(bench: Bench) -> Iterator[Figure]:
    home = big_home(bench)
    with home.db.read() as session:
        project, items = get_project(session, "streaks"), sa.select(Item.id).where(is_listed(Item.id))
        sort = items.order_by(shuffled(Item.id, 1)).limit(SAMPLE_SIZE)
        sorting = _seconds(lambda: session.execute(sort).all())
        sampling = _seconds(lambda: at_random(session, items, SAMPLE_SIZE, 1))
    yield Figure("a retrain's sample", sampling, "s", sorting, "sorting the project")
    yield Figure(
        "gathering and checking a retrain's examples",
        _seconds(lambda: gather(home, project, 1)),
        "s",
        at_most=5,
    )

    size = min(100_000, bench.size(500_000))
    tenth, whole = (_seconds(lambda n=n: _spread(home, project, n)) for n in (size // 10, size))
    yield Figure(
        f"a `spread` campaign of {size:,}", whole, "s", 10 * tenth, "ten of a tenth the size", at_most=10
    )


def _spread(home: Home, project: Project, size: int) -> None:
    request = CampaignRequest(datasets=[DATASET], size=size, strategy="spread")
    assert create_campaign(home, project, request, lambda *_: None).size == size


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
