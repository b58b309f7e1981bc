"""Whole commands other than import and training."""

from collections.abc import Callable
from functools import partial

from ..home import APP, WEIGHTINGS, Engine
from ..logs import Shape
from ..population import Population
from ..processes import Usage
from ..report import Figure
from ..run import Run, shop_params


def batch(run: Run) -> None:
    """batchpredict for random users, beside implicit's kNN recommend"""
    for count, seconds in run.peer("knn").items():
        queries = run.population.user_queries(int(count))
        for weighting in WEIGHTINGS:
            usage = run.best(partial(run.trained(weighting).engine.batchpredict, queries))
            ours = usage.time(f"batchpredict {weighting}, {len(queries):,} users")
            run.report.speedup(ours, Figure("implicit kNN", seconds, "s"), 2)


def upkeep(engine: Engine) -> dict[str, Callable[[], Usage]]:
    return {
        "export": partial(engine.home.write, "export", "--app", APP),
        "backup": partial(engine.home.write, "backup"),
        "eval": partial(engine.run, "eval"),
    }


def commands(run: Run) -> None:
    """A server's start, publishing to OpenSearch, export, backup and eval"""
    for weighting in WEIGHTINGS:
        trained = run.trained(weighting)
        run.report.figure(run.best(trained.engine.start).time(f"server start, {weighting}"), 1)
        if run.cluster:
            usage = run.published(weighting, run.cluster).usage
            published = usage.time(f"train {weighting} and publish to OpenSearch")
            run.report.cost(published, trained.usage.time("embedded"))
        else:
            run.report.omit(f"publishing {weighting}", "--cluster")
    for name, command in upkeep(run.trained("default").engine).items():
        run.report.figure(run.best(command).time(name))


def tiny(run: Run) -> None:
    """Each command on 1,000 events"""
    log = run.cache.log(Shape.usual(1000, run.options.seed))
    queries = Population(log, run.options.seed).user_queries(100)
    with run.new_home() as home:
        classic, default = (home.engine(name, shop_params(name)) for name in WEIGHTINGS)
        steps: dict[str, Callable[[], Usage]] = {
            "import": partial(home.replace_with, log),
            "train classic": classic.train,
            "train default": default.train,
            "batchpredict, 100 users": partial(default.batchpredict, queries),
            "server start": default.start,
        }
        for name, command in (steps | upkeep(default)).items():
            run.report.figure(run.best(command).time(f"1,000 events: {name}"), 0.1)
