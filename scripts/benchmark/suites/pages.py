"""The keys that build whole pages, for users who have been shown some."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from statistics import mean

from ..home import ACCESS_KEY, Home, Server
from ..load import Load, load, send
from ..population import Json
from ..run import Run, shop_params
from .kinds import set_event
from .serving import usage_event

MAX_COST = 3
ROWS_PER_PLAIN = 6
USERS = 5000
NEW_ITEMS = 1000
BASKETS = 30_000
# Where the pages of 20 that each user was shown start, with their ages in hours.
SHOWN_PAGES = ((0, 40), (20, 40), (0, 20), (40, 20), (0, 1))
PARAMS: Json = {
    "baskets": {"property": "order"},
    "rankings": [{"type": "popular"}, {"type": "newest", "property": "released"}],
}
IN_STOCK: Json = {"name": "stock", "values": ["out"], "bias": 0}
SCENARIOS: Json = {
    "home": {"fields": [IN_STOCK], "variants": [{"name": "a"}, {"name": "b", "query": {"num": 21}}]}
}


def pages(run: Run) -> None:
    """Each key that builds a page beside a plain query. It reads the catalogue's properties"""
    seconds, rng = run.options.seconds, random.Random(run.options.seed)
    users, items = list(dict.fromkeys(run.population.draw_users(USERS))), run.population.items
    with run.new_home(copy_of=run.home) as home:
        add(home, fixtures(users, items, rng))
        engine = home.engine("pages", shop_params("default") | PARAMS, scenarios=SCENARIOS)
        engine.train()
        with engine.serve() as server:
            add(home, (event for user in users for event in showings(server, user, rng)))
            url = f"{server.queries}?accessKey={ACCESS_KEY}"

            def timed(keys: Callable[[], Json]) -> tuple[Load, float]:
                bodies = [{"user": user} | keys() for user in users]
                # An empty list is quick to make, so each row says how long its lists are.
                results = mean(len(send("POST", url, body)["itemScores"]) for body in bodies[:20])
                keyed = "candidates" in bodies[0] or "pin" in bodies[0]
                return load(url if keyed else server.queries, bodies, seconds), results

            rows, plains = {}, []
            for number, (name, keys) in enumerate(key_makers(items, rng).items()):
                if number % ROWS_PER_PLAIN == 0:
                    plains.append(timed(dict)[0])
                rows[name] = timed(keys)
    # The best, so that a slow moment of the machine cannot flatter the keys.
    plain = max(plains, key=lambda result: result.per_second).rate("user")
    run.report.figure(plain)
    for name, (result, results) in rows.items():
        limit = None if name.startswith("mix") else MAX_COST
        run.report.cost(result.rate(name, results=results), plain, limit)


def add(home: Home, events: Iterable[Json]) -> None:
    path = home.folder / "fixtures.jsonl"
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    home.add(path)


def ago(hours: float) -> str:
    return (datetime.now(UTC) - timedelta(hours=hours)).isoformat(timespec="seconds")


def fixtures(users: list[str], items: list[str], rng: random.Random) -> Iterator[Json]:
    """Release dates over a year, new items, baskets, and a favourite brand for each user."""
    for item in items:
        yield set_event(item, {"released": ago(rng.uniform(24, 365 * 24))})
    for number in range(NEW_ITEMS):
        yield set_event(f"new-{number}", {"released": ago(1), "categories": f"c{number % 200}"})
    for order in range(BASKETS):
        start = rng.randrange(min(len(items), BASKETS // 10))
        for item in items[start : start + 3]:
            yield usage_event(f"buyer-{order}", "buy", item) | {"properties": {"order": order}}
    for user in users:
        yield set_event(user, {"brand": f"b{rng.randrange(300)}"}) | {"entityType": "user"}


def showings(server: Server, user: str, rng: random.Random) -> Iterator[Json]:
    """The user's own first pages, and a new item that some of them look at."""
    reply = send("POST", server.queries, {"user": user, "num": 60})
    for start, age in SHOWN_PAGES:
        time = {"eventTime": ago(age)}
        for entry in reply["itemScores"][start : start + 20]:
            yield usage_event(user, "shown", entry["item"]) | time
    new = f"new-{rng.randrange(NEW_ITEMS)}"
    yield usage_event(user, "shown", new)
    if rng.random() < 0.1:
        yield usage_event(user, "view", new)


def key_makers(items: list[str], rng: random.Random) -> dict[str, Callable[[], Json]]:
    def some(count: int) -> list[str]:
        return rng.sample(items, count)

    def rule(name: str, bias: float, **test: object) -> Json:
        return {"fields": [{"name": name, "bias": bias, **test}]}

    def source(name: str, quota: int, **query: object) -> Json:
        return {"name": name, "quota": quota, "query": query}

    sources = [
        source("personal", 3),
        source("popular", 1, userBias=0),
        source("new", 1, userBias=0, rankBy="newRank"),
    ]
    feed = {"exclude": [{"event": "shown"}], "maxPer": {"brand": 2}, "spread": "categories"}
    return {
        "history of 10": lambda: {"history": [{"event": "view", "item": i} for i in some(10)]},
        "candidates, 200": lambda: {"candidates": some(200)},
        "range of prices": lambda: rule("price", -1, gte=10, lt=30),
        "range of the last 3 days": lambda: rule("released", -1, gte="-3 days"),
        "range as a boost": lambda: rule("released", 2, gte="-30 days"),
        "sameAs item": lambda: {"item": some(1)[0]} | rule("brand", -1, sameAs="item"),
        "sameAs user": lambda: rule("brand", 2, sameAs="user"),
        "from and until": lambda: {"fields": [IN_STOCK | {"from": ago(1), "until": ago(-24)}]},
        "exclude": lambda: {"exclude": [{"event": "shown"}]},
        "exclude, by brand": lambda: {"exclude": [{"event": "shown", "property": "brand"}]},
        "fatigue": lambda: {"fatigue": {}},
        "fatigue, by category": lambda: {"fatigue": {"property": "categories"}},
        "maxPer brand, 1": lambda: {"maxPer": {"brand": 1}},
        "maxPer category, 3": lambda: {"maxPer": {"categories": 3}},
        "spread by category": lambda: {"spread": "categories"},
        "spread by category and brand": lambda: {"spread": ["categories", "brand"]},
        "pin, 2": lambda: {"pin": [{"item": i, "position": n} for n, i in enumerate(some(2), 1)]},
        "explore": lambda: {"explore": {}},
        "explore, by category": lambda: {"explore": {"by": "categories"}},
        "rankBy": lambda: {"userBias": 0, "rankBy": "newRank"},
        "relation together": lambda: {"itemSet": rng.sample(items[: BASKETS // 10], 3)},
        "scenario with variants": lambda: {"scenario": "home"},
        "mix of 3": lambda: {"mix": sources},
        "mix of 3, exclude, maxPer, spread, explore": lambda: (
            feed | {"mix": sources, "explore": {}}
        ),
    }
