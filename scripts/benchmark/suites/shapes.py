"""Logs unlike the usual one: synthetic extremes, and real datasets."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..home import WEIGHTINGS, Home
from ..load import load, post_each
from ..logs import CATEGORY_SIZE, Shape
from ..population import Json, Population
from ..report import Figure
from ..run import Run

ONE_BY_ONE = "one-by-one"


def extremes(run: Run) -> dict[str, Shape]:
    """Each has a fifth of the run's events, so by default a giant has a million."""
    usual = Shape.usual(run.options.events // 5, run.options.seed)
    small = Shape.usual(usual.events // 4, usual.seed)
    return {
        "usual": usual,
        "uuids": replace(usual, uuids=True),
        "giant-user": replace(usual, giant="user"),
        "giant-item": replace(usual, giant="item", users=usual.events // 2),
        "many-items": replace(usual, categories=max(1, usual.events // 2 // CATEGORY_SIZE)),
        "20-indicators": replace(usual, mix=tuple((f"event{n}", 0.05) for n in range(20))),
        # The same smaller log, imported and posted.
        "at-once": small,
        ONE_BY_ONE: small,
    }


def shapes(run: Run) -> None:
    """Long ids, a giant user or item, many items, 20 indicators, a store filled one by one"""
    known = extremes(run)
    if unknown := set(run.options.shapes) - set(known):
        raise ValueError(f"there is no shape {min(unknown)}; choose from {', '.join(known)}")
    for name in run.options.shapes or known:
        shape = known[name]
        log = run.cache.log(shape)
        with run.new_home() as home:
            if name == ONE_BY_ONE:
                with home.take_events() as server:
                    seconds = post_each(server.single, run.cache.as_json(log, event_ids=False))
                run.report.figure(Figure(f"{name}: post {shape.events:,} events", seconds, "s"))
            else:
                usage = run.best(partial(home.replace_with, log))
                run.report.figure(usage.time(f"{name}: import {shape.events:,} events"))
            home.add(run.cache.catalogue(shape))
            giant: Json = {shape.giant: f"{shape.giant[0]}0"} if shape.giant else {}
            params = {"eventNames": [event for event, _ in shape.mix]}
            train_and_query(run, name, home, log, params, giant)


def datasets(run: Run) -> None:
    """Import, both trainings and queries on each of --datasets"""
    if not run.options.datasets:
        run.report.omit("real datasets", "--datasets")
    for folder in run.options.datasets:
        log, params = folder / "events.csv.gz", json.loads((folder / "params.json").read_text())
        with run.new_home() as home:
            usage = run.best(partial(home.replace_with, log))
            run.report.figure(usage.time(f"{folder.name}: import"))
            train_and_query(run, folder.name, home, log, params, {})


def train_and_query(run: Run, name: str, home: Home, log: Path, params: Json, giant: Json) -> None:
    """`giant` is the query for the log's giant, or empty."""
    queries = Population(log, run.options.seed).user_queries()
    for weighting, keys in WEIGHTINGS.items():
        engine = home.engine(weighting, params | keys)
        run.report.figure(run.best(engine.train).time(f"{name}: train {weighting}"))
        with engine.serve() as server:
            users = load(server.queries, queries, run.options.seconds)
            costs = {"start_s": server.start_seconds, "peak_mb": server.peak_mb()}
            run.report.figure(users.rate(f"{name}: queries, {weighting}", **costs))
            if giant:
                result = load(server.queries, [giant], run.options.seconds)
                label = f"{name}: the giant's queries, {weighting}"
                run.report.cost(result.rate(label, peak_mb=server.peak_mb()), users.rate("user"))
