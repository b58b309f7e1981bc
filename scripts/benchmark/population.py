"""The users and items of a log, to draw queries from."""

import random
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .logs import AS_TEXT

Json: TypeAlias = dict[str, Any]


class Population:
    """Draws are uniform and repeatable."""

    def __init__(self, log: Path, seed: int) -> None:
        self.log, self.seed = log, seed
        events = pyarrow.csv.read_csv(log, convert_options=AS_TEXT)
        self.users: list[str] = events["user"].unique().to_pylist()
        self.items: list[str] = events["item"].unique().to_pylist()

    def draw_users(self, count: int) -> list[str]:
        return random.Random(self.seed).choices(self.users, k=count)

    def user_queries(self, count: int = 100_000) -> list[Json]:
        return [{"user": user} for user in self.draw_users(count)]

    def histories(self, users: list[str]) -> dict[str, dict[str, list[str]]]:
        """For each of these users and each event, the targets, newest first."""
        events = pyarrow.csv.read_csv(self.log, convert_options=AS_TEXT)
        theirs = events.filter(pc.is_in(events["user"], pa.array(users)))
        histories: dict[str, dict[str, list[str]]] = {user: {} for user in users}
        for row in theirs.sort_by([("time", "descending")]).to_pylist():
            histories[row["user"]].setdefault(row["event"], []).append(row["item"])
        return histories
