"""Every kind of query, and plain ones while the server has other work."""

import json
import math
import random
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from ..home import ACCESS_KEY, Server
from ..load import load, send
from ..logs import SHOP_EVENTS
from ..population import Json, Population
from ..processes import repeating
from ..report import Figure
from ..run import Run, shop_params
from .serving import usage_event

LONG_HISTORY_USER = "long-history"
MAX_COST = 5
UNLIMITED = ("deep page", "explain")
CHANGES_PER_BATCH = 50
CHANGES_PER_SECOND = 1000


def kinds(run: Run) -> None:
    """Each kind of query beside a plain one; plain ones during a training and item changes"""
    seconds, rng = run.options.seconds, random.Random(run.options.seed)
    queries = run.population.user_queries()
    with run.new_home(copy_of=run.home) as home:
        home.add(write_fixtures(home.folder / "fixtures.jsonl", run.population, rng))
        engine = home.engine("kinds", shop_params("default"))
        training = engine.train()
        with engine.serve() as server:
            load(server.queries, queries, seconds)  # Fills the caches.
            plain = load(server.queries, queries, seconds).rate("user")
            run.report.figure(plain)

            with repeating(engine.train):
                busy = load(server.queries, queries, max(seconds, math.ceil(training.seconds)))
            run.report.cost(busy.rate("user, during a training"), plain)

        # A fresh server, so that no query pays for loading the last of those models.
        with engine.serve() as server:
            load(server.queries, queries, seconds)
            for name, make in query_makers(run.population, rng).items():
                bodies = [make() for _ in range(1000 if "blacklist" in name else 20_000)]
                key = f"?accessKey={ACCESS_KEY}" if name == "explain" else ""
                # An empty list is quick to make, so each row says how long its lists are.
                replies = [send("POST", server.queries + key, body) for body in bodies[:20]]
                results = mean(len(reply["itemScores"]) for reply in replies)
                rate = load(server.queries + key, bodies, seconds).rate(name, results=results)
                run.report.cost(rate, plain, None if name.startswith(UNLIMITED) else MAX_COST)
            run.report.cost(under_item_changes(run, server, rng), plain)


def set_event(item: str, properties: Json) -> Json:
    return {"event": "$set", "entityType": "item", "entityId": item, "properties": properties}


def write_fixtures(path: Path, population: Population, rng: random.Random) -> Path:
    """A long history, and properties that hold known shares of the items, whatever the log."""
    shares = dict(SHOP_EVENTS)
    events = [
        usage_event(LONG_HISTORY_USER, name, rng.choice(population.items))
        for name in rng.choices(list(shares), list(shares.values()), k=10_000)
    ]
    for place, item in enumerate(rng.sample(population.items, len(population.items))):
        properties = {"lot": place % 1000, "shelf": place % 50, "onSale": place % 10 > 0}
        events.append(set_event(item, properties))
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


def query_makers(population: Population, rng: random.Random) -> dict[str, Callable[[], Json]]:
    def user(**keys: object) -> Json:
        return {"user": rng.choice(population.users), **keys}

    def items(count: int) -> list[str]:
        return rng.choices(population.items, k=count)

    def rule(name: str, value: object, bias: float) -> Json:
        return {"name": name, "values": [json.dumps(value)], "bias": bias}

    return {
        "item": lambda: {"item": rng.choice(population.items)},
        "item set of 5": lambda: {"itemSet": items(5)},
        "user with 10,000 events": lambda: {"user": LONG_HISTORY_USER},
        "filter that keeps 0.1%": lambda: user(fields=[rule("lot", rng.randrange(1000), -1)]),
        "filter that keeps 90%": lambda: user(fields=[rule("onSale", True, -1)]),
        "ten boosts": lambda: user(fields=[rule("shelf", n, 2) for n in rng.sample(range(50), 10)]),
        "blacklist of 1,000": lambda: user(blacklistItems=items(1000)),
        "backfill alone": lambda: {},
        "deep page, from 1,000": lambda: user() | {"from": 1000},
        "deep page, from 9,980": lambda: user() | {"from": 9980},
        "explain": lambda: user(explain=True),
    }


def under_item_changes(run: Run, server: Server, rng: random.Random) -> Figure:
    def change_items() -> None:
        items = rng.choices(run.population.items, k=CHANGES_PER_BATCH)
        changes = [set_event(item, {"shelf": rng.randrange(50)}) for item in items]
        replies = send("POST", server.events.batch, changes)
        if refused := [reply for reply in replies if reply["status"] != 201]:
            raise RuntimeError(f"an item change was refused: {refused[0]}")

    queries = run.population.user_queries()
    with repeating(change_items, CHANGES_PER_BATCH / CHANGES_PER_SECOND) as batches:
        result = load(server.queries, queries, run.options.seconds)
    reached = CHANGES_PER_BATCH * (len(batches) - 1) / (batches[-1] - batches[0])
    return result.rate("user, under item changes", changes_per_s=reached)
