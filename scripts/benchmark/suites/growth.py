"""How time and memory grow with the data, and with a server's age."""

import time
from functools import partial
from statistics import median

from ..home import WEIGHTINGS
from ..load import load
from ..logs import Shape
from ..processes import Usage, repeating
from ..report import Figure
from ..run import Run, shop_params

MAX_TIME_RATIO = 13
MAX_PEAK_MB = 8000
SOAK_SAMPLES = 20
MAX_MEMORY_DRIFT = 1.1


def scale(run: Run) -> None:
    """Import and training on ten times --events, beside --events. Both logs are generated"""
    small = import_and_train(run, run.shape)
    large = import_and_train(run, Shape.usual(10 * run.options.events, run.options.seed))
    for step, usage in large.items():
        name = f"10x events: {step}"
        run.report.cost(usage.time(name), small[step].time("1x"), MAX_TIME_RATIO)
        run.report.figure(usage.memory(name), MAX_PEAK_MB)


def import_and_train(run: Run, shape: Shape) -> dict[str, Usage]:
    with run.new_home() as home:
        steps = {"import": run.best(partial(home.replace_with, run.cache.log(shape)))}
        home.add(run.cache.catalogue(shape))
        for name in WEIGHTINGS:
            steps[f"train {name}"] = run.best(home.engine(name, shop_params(name)).train)
    return steps


def soak(run: Run) -> None:
    """A server's memory under load, while one training after another swaps its model"""
    engine, queries = run.trained("default").engine, run.population.user_queries()
    seconds = max(1, round(run.options.soak_minutes * 60 / SOAK_SAMPLES))
    samples, start = [], time.monotonic()
    with engine.serve() as server, repeating(engine.train) as trainings:
        for _ in range(SOAK_SAMPLES):
            rate = load(server.queries, queries, seconds).rate("queries")
            samples.append(server.resident_mb())
            details = {"trainings": len(trainings), "queries_per_s": rate.value, **rate.details}
            name = f"resident memory after {time.monotonic() - start:.0f} s"
            run.report.figure(Figure(name, samples[-1], "MB", details))
        run.report.figure(Figure("peak memory, with swaps", server.peak_mb(), "MB"))
    # Medians, since a sample may fall in a swap. Caches are still filling in the first quarter.
    quarter = SOAK_SAMPLES // 4
    early = Figure("second quarter", median(samples[quarter : 2 * quarter]), "MB")
    late = Figure("resident memory, last quarter", median(samples[-quarter:]), "MB")
    run.report.cost(late, early, MAX_MEMORY_DRIFT)
