#!/usr/bin/env python3
"""Write the invented shop in data/: shoppers search for a hobby, view its goods, and buy some."""

import csv
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

DATA = Path(__file__).resolve().parent.parent / "data"
START = datetime(2026, 3, 1, tzinfo=UTC)
SHOPPERS = 180

Product = tuple[str, str, float]
Row = tuple[datetime, str, str, str]

SEARCHES = {
    "coffee": ["pour over", "coffee grinder", "fresh beans"],
    "baking": ["sourdough", "bread flour", "home baking"],
    "camping": ["tent", "backpacking", "camp stove"],
    "running": ["trail shoes", "marathon", "running gear"],
    "garden": ["tomato seeds", "balcony garden", "pruning"],
}
# Each hobby's goods, best sellers first.
PRODUCTS: dict[str, list[Product]] = {
    "coffee": [
        ("coffee-beans", "Light roast beans, 500 g", 14.5),
        ("paper-filters", "Paper filters, 100 pack", 5.5),
        ("dripper", "Ceramic pour-over dripper", 24),
        ("gooseneck-kettle", "Gooseneck kettle", 49),
        ("hand-grinder", "Steel burr hand grinder", 65),
        ("coffee-scale", "Coffee scale with timer", 32),
        ("glass-server", "Glass coffee server", 19),
        ("book-coffee", "Book: Brewing by Hand", 22),
    ],
    "baking": [
        ("bread-flour", "Strong bread flour, 5 kg", 9.5),
        ("starter", "Dried sourdough starter", 8),
        ("proofing-basket", "Rattan proofing basket", 16),
        ("dutch-oven", "Cast iron Dutch oven", 79),
        ("scoring-blade", "Bread scoring blade", 11),
        ("dough-scraper", "Dough scraper", 4.5),
        ("book-bread", "Book: A Year of Sourdough", 26),
        ("bread-knife", "Serrated bread knife", 34),
    ],
    "camping": [
        ("sleeping-bag", "Three-season sleeping bag", 119),
        ("tent-2p", "Two-person tent", 189),
        ("sleeping-mat", "Inflatable sleeping mat", 69),
        ("headlamp", "Rechargeable headlamp", 29),
        ("camp-stove", "Pocket gas stove", 39),
        ("cook-set", "Aluminium cook set", 27),
        ("dry-bag", "Dry bag, 20 l", 17),
        ("book-trails", "Book: Fifty Weekend Hikes", 19),
    ],
    "running": [
        ("running-socks", "Merino running socks", 15),
        ("trail-shoes", "Trail running shoes", 125),
        ("energy-gels", "Energy gels, 12 pack", 18),
        ("soft-flask", "Soft flask, 500 ml", 16),
        ("running-vest", "Hydration vest", 85),
        ("foam-roller", "Foam roller", 21),
        ("rain-shell", "Light rain shell", 95),
        ("book-marathon", "Book: Your First Marathon", 17),
    ],
    "garden": [
        ("tomato-seeds", "Cherry tomato seeds", 3.5),
        ("potting-soil", "Peat-free potting soil, 40 l", 9),
        ("seed-trays", "Seed trays with lids", 12),
        ("watering-can", "Watering can, 5 l", 23),
        ("pruners", "Bypass pruners", 31),
        ("garden-gloves", "Gardening gloves", 8.5),
        ("herb-planter", "Balcony herb planter", 28),
        ("book-garden", "Book: Vegetables in Pots", 21),
    ],
}


def visit(rng: random.Random, user: str, hobby: str) -> list[Row]:
    goods = [item for item, _, _ in PRODUCTS[hobby]]
    viewed = [item for rank, item in enumerate(goods) if rng.random() < 0.7 - 0.04 * rank]
    steps = [("search", rng.choice(SEARCHES[hobby]))]
    steps += [("view", item) for item in rng.sample(viewed, len(viewed))]
    steps.append(("view", rng.choice(rng.choice(list(PRODUCTS.values())))[0]))
    steps += [("buy", item) for item in viewed if rng.random() < 0.55]
    start = START + timedelta(minutes=rng.randrange(60 * 24 * 60))
    return [(start + timedelta(minutes=2 * n), user, *step) for n, step in enumerate(steps)]


def main() -> None:
    rng = random.Random(1)
    rows: list[Row] = []
    for number in range(1, SHOPPERS + 1):
        for hobby in rng.sample(list(PRODUCTS), 2 if rng.random() < 0.2 else 1):
            rows += visit(rng, f"shopper-{number}", hobby)
    end = START + timedelta(days=61)
    rows.append((end, "visitor-1", "search", "sourdough"))
    rows.append((end + timedelta(minutes=1), "visitor-1", "view", "proofing-basket"))

    with (DATA / "events.csv").open("w", newline="") as file:
        out = csv.writer(file, lineterminator="\n")
        out.writerow(["user", "event", "item", "time"])
        out.writerows((*row, f"{time:%Y-%m-%dT%H:%M:%SZ}") for time, *row in sorted(rows))
    with (DATA / "items.csv").open("w", newline="") as file:
        out = csv.writer(file, lineterminator="\n")
        out.writerow(["item", "title", "categories", "price"])
        for hobby, products in PRODUCTS.items():
            for item, title, price in products:
                kind = "books" if item.startswith("book-") else "goods"
                out.writerow([item, title, f"{hobby}|{kind}", price])


if __name__ == "__main__":
    main()
