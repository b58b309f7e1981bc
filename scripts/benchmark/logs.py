"""Synthetic shop logs. They are for speed and memory only, and say nothing about quality.

Items are Zipf-like in popularity within categories, users' activity is log-normal, and each user
mostly keeps to three categories. Events are in time order, over 90 days.
"""

import hashlib
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

# A numpy or Arrow array.
Column: TypeAlias = Any

SHOP_EVENTS = (("buy", 0.10), ("cart", 0.15), ("view", 0.75))
COLUMNS = ("user", "event", "item", "time")
CATEGORY_SIZE = 500
SPAN_SECONDS = 90 * 86_400
FIRST_SECOND = 1_798_761_600 - SPAN_SECONDS
CHUNK_ROWS = 1_000_000
AS_TEXT = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(COLUMNS, pa.string()))


@dataclass(frozen=True)
class Shape:
    events: int
    users: int
    categories: int
    seed: int
    # Each event's name and share, the primary first.
    mix: tuple[tuple[str, float], ...] = SHOP_EVENTS
    uuids: bool = False
    # The first user or the first item gets half of all events.
    giant: Literal["user", "item"] | None = None

    @staticmethod
    def usual(events: int, seed: int) -> "Shape":
        """A user for every 20 events, and an item for every 100."""
        return Shape(events, max(1, events // 20), max(1, events // 100 // CATEGORY_SIZE), seed)

    def ids(self, prefix: str, count: int) -> Column:
        if self.uuids:
            names = (uuid.uuid5(uuid.NAMESPACE_OID, f"{prefix}{n}") for n in range(count))
            return pa.array(map(str, names), pa.string())
        return joined(prefix, text(np.arange(count)))

    def item_ids(self) -> Column:
        return self.ids("i", self.categories * CATEGORY_SIZE)


class Cache:
    """Generated files. Each appears whole or not at all, and is written once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def log(self, shape: Shape) -> Path:
        return self._file(f"log-{shape.events}", shape, ".csv", log_lines(shape))

    def catalogue(self, shape: Shape) -> Path:
        return self._file("catalogue", shape, ".jsonl", catalogue_lines(shape))

    def as_json(self, log: Path, *, event_ids: bool) -> Path:
        key = (log, log.stat().st_mtime_ns, event_ids)
        return self._file(log.stem, key, ".jsonl", json_lines(log, event_ids))

    def _file(self, stem: str, key: object, suffix: str, chunks: Iterable[Column]) -> Path:
        # With this source in the key, a changed generator never meets its older files.
        digest = hashlib.sha256(repr(key).encode() + Path(__file__).read_bytes()).hexdigest()
        path = self.folder / f"{stem}-{digest[:10]}{suffix}"
        if not path.exists():
            partial = path.with_suffix(".partial")
            with partial.open("wb") as out:
                for lines in chunks:
                    as_one_list = pa.ListArray.from_arrays([0, len(lines)], lines)
                    out.write(pc.binary_join(as_one_list, "")[0].as_buffer())
            partial.replace(path)
        return path


def text(values: Column) -> Column:
    return pa.array(values).cast(pa.string())


def joined(*parts: Column) -> Column:
    return pc.binary_join_element_wise(*parts, "")


def log_lines(shape: Shape) -> Iterator[Column]:
    rng = np.random.default_rng(shape.seed)

    def draw(weights: Column, size: int | tuple[int, int]) -> Column:
        return rng.choice(len(weights), size, p=weights / weights.sum())

    def zipf(values: int, exponent: float, size: int | tuple[int, int]) -> Column:
        return draw(1 / np.arange(1, values + 1) ** exponent, size)

    user_ids, item_ids = shape.ids("u", shape.users), shape.item_ids()
    names, shares = zip(*shape.mix, strict=True)
    activity = rng.lognormal(sigma=1.2, size=shape.users)
    favourites = zipf(shape.categories, 0.7, (shape.users, 3))
    yield pa.array([",".join(COLUMNS) + "\n"])
    for done in range(0, shape.events, CHUNK_ROWS):
        rows = min(CHUNK_ROWS, shape.events - done)
        users = draw(activity, rows)
        categories = favourites[users, zipf(3, 1.0, rows)]
        strays = rng.random(rows) < 0.2
        categories[strays] = zipf(shape.categories, 0.7, strays.sum())
        items = categories * CATEGORY_SIZE + zipf(CATEGORY_SIZE, 0.9, rows)
        if shape.giant:
            (users if shape.giant == "user" else items)[::2] = 0
        elapsed = (done + np.sort(rng.random(rows)) * rows) / shape.events * SPAN_SECONDS
        times = text((FIRST_SECOND + elapsed.astype(np.int64)).astype("datetime64[s]"))
        yield pc.binary_join_element_wise(
            user_ids.take(users),
            pa.array(names).take(draw(np.array(shares), rows)),
            item_ids.take(items),
            joined(pc.binary_replace_slice(times, 10, 11, "T"), "Z\n"),
            ",",
        )


def catalogue_lines(shape: Shape) -> Iterator[Column]:
    rng, ids = np.random.default_rng(shape.seed), shape.item_ids()
    count = len(ids)
    yield joined(
        *('{"event":"$set","entityType":"item","entityId":"', ids),
        *('","properties":{"categories":["c', text(np.arange(count) // CATEGORY_SIZE)),
        *('"],"brand":["b', text(rng.integers(300, size=count))),
        *('"],"stock":["', pc.if_else(rng.random(count) < 0.9, "in", "out")),
        *('"],"price":', text(rng.lognormal(3, 1, count).round(2))),
        '},"eventTime":"2026-10-01T00:00:00.000Z"}\n',
    )


def json_lines(log: Path, event_ids: bool) -> Iterator[Column]:
    """The log's events in the event API's form. Ids are random, which is the costly kind."""
    rng = np.random.default_rng(0)

    def escaped(cells: Column) -> Column:
        return pc.replace_substring(pc.replace_substring(cells, "\\", "\\\\"), '"', '\\"')

    for rows in pyarrow.csv.open_csv(log, convert_options=AS_TEXT):
        opening = "{"
        if event_ids:
            digits = np.frombuffer(rng.bytes(16 * len(rows)).hex().encode(), "S32")
            opening = joined('{"eventId":"', text(digits), '",')
        yield joined(
            opening,
            *('"entityType":"user","entityId":"', escaped(rows["user"])),
            *('","event":"', escaped(rows["event"])),
            *('","targetEntityType":"item","targetEntityId":"', escaped(rows["item"])),
            *('","eventTime":"', pc.replace_substring_regex(rows["time"], r"(:\d\d)Z", r"\1.000Z")),
            '"}\n',
        )
