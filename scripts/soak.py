#!/usr/bin/env python3
"""Kill the event server, imports and trainings at random moments, and fill the disk.

Events stream in all the while. After each fault: no acknowledged event is lost, an import shows
whole or not at all, and the last good model serves. UREC_BIN names the binary (default: the
debug build). Filling the disk mounts a small tmpfs, which takes root on Linux.
"""

import argparse
import errno
import json
import random
import signal
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from harness import ACCESS_KEY, APP, Process, Server, Urec

SENDERS = 3
EVENTS_PER_SENDER = 50_000
# Each has a user of its own, so that an import takes many transactions.
IMPORTED_EVENTS = 30_000
PROBE = {"item": "item-1"}
PATIENCE = 120
DISK_SIZE = "64m"


def require(condition: object, broken_promise: str) -> None:
    if not condition:
        raise SystemExit(f"FAILED: {broken_promise}")


def wait_until(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not has_happened():
        require(time.monotonic() < deadline, f"gave up waiting until {what}")
        time.sleep(0.001)


def connect(server: Server) -> closing[HTTPConnection]:
    return closing(HTTPConnection(server.url.removeprefix("http://"), timeout=PATIENCE))


def post(connection: HTTPConnection, path: str, body: object) -> tuple[int, Any]:
    connection.request("POST", path, json.dumps(body), {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, json.load(response)


class Soak:
    """A home that suffers faults, and what it has promised so far.

    The engine learns only from `buy` events, which never change, so all models rank alike. Each
    training has another default `num`, and the length of a reply tells which model gave it.
    """

    def __init__(self, urec: Urec, rng: random.Random) -> None:
        self.urec, self.rng = urec, rng
        self.acknowledged: set[str] = set()
        self.imported: Counter[str] = Counter()
        self.outcomes: Counter[str] = Counter()
        self.imports = self.trainings = 0

        purchases = [(rng.randrange(2000), int(300 * rng.random() ** 2)) for _ in range(20_000)]
        require(self.start_import("buy", purchases).wait() == 0, "the first import failed")
        self.imported["buy"] = len(purchases)
        self.events = urec.start("eventserver")
        self.training_seconds = self.train()
        self.writing_seconds = self.import_whole()
        self.queries = urec.start("deploy")
        self.ranking = self.ask(PROBE | {"num": 10_000})

    def start_import(self, event: str, pairs: list[tuple[int, int]]) -> Process:
        path = self.urec.folder / "events.csv"
        rows = (f"user-{user},{event},item-{item}\n" for user, item in pairs)
        path.write_text("user,event,item\n" + "".join(rows))
        return self.urec.spawn("import", "--app", APP, "--input", path)

    def start_writing(self) -> tuple[str, Process]:
        """Starts an import of events with a new name, and returns once it writes to the store."""
        self.imports += 1
        event, earlier = f"import-{self.imports}", self.hidden_import()
        process = self.start_import(event, [(user, user % 300) for user in range(IMPORTED_EVENTS)])
        wait_until(
            "the import writes",
            lambda: self.hidden_import() not in (None, earlier) or process.poll() is not None,
        )
        return event, process

    def hidden_import(self) -> int | None:
        """The number of the import that has begun to write and has not been revealed."""
        with closing(sqlite3.connect(self.urec.home / "store.db", timeout=PATIENCE)) as store:
            number: int = store.execute("SELECT hidden_import FROM streams").fetchone()[0]
        return number if number >= 0 else None

    def import_whole(self) -> float:
        """Returns the seconds that the import spent writing."""
        event, process = self.start_writing()
        start = time.monotonic()
        require(process.wait() == 0, "an undisturbed import failed")
        self.imported[event] = IMPORTED_EVENTS
        return time.monotonic() - start

    def start_training(self) -> Process:
        self.trainings += 1
        params = {"eventNames": ["buy"], "weighting": "classic", "num": self.trainings % 200 + 1}
        engine = {"algorithms": [{"name": "ur", "params": {"appName": APP, **params}}]}
        (self.urec.folder / "engine.json").write_text(json.dumps(engine))
        return self.urec.spawn("train", "--batch", str(self.trainings))

    def train(self) -> float:
        """Returns the seconds that the training took."""
        start = time.monotonic()
        require(self.start_training().wait() == 0, "an undisturbed training failed")
        self.last_good = self.trainings
        return time.monotonic() - start

    def serving_training(self) -> int:
        models = json.loads(self.urec.run("models", "--json"))
        (label,) = (model["label"] for model in models if model["state"] == "serving")
        return int(label)

    def ask(self, query: object) -> list[Any]:
        with connect(self.queries) as connection:
            status, reply = post(connection, "/queries.json", query)
        require(status == 200, f"a query got {status}: {reply}")
        return list(reply["itemScores"])

    def send_events(self, stop: threading.Event) -> int | None:
        """Sends events until told to stop or refused. Returns the status of a refusal."""
        with connect(self.events) as connection:
            for number in range(EVENTS_PER_SENDER):
                event = {"event": "live", "entityType": "user", "entityId": f"user-{number % 500}"}
                status, reply = post(connection, f"/events.json?accessKey={ACCESS_KEY}", event)
                if status != 201:
                    return status
                self.acknowledged.add(reply["eventId"])
                if stop.is_set():
                    break
        return None

    @contextmanager
    def traffic(self) -> Iterator[None]:
        """Sends events meanwhile. All must be taken, for as long as their server lives."""
        stop, before = threading.Event(), len(self.acknowledged)
        with ThreadPoolExecutor(SENDERS) as pool:
            senders = [pool.submit(self.send_events, stop) for _ in range(SENDERS)]
            try:
                wait_until("events are acknowledged", lambda: len(self.acknowledged) > before)
                yield
            finally:
                stop.set()
        for sender in senders:
            try:
                require(sender.result() is None, f"an event got {sender.result()}")
            except (OSError, HTTPException):
                require(self.events.process.poll() is not None, "a live server dropped an event")

    def kill_within(self, process: Process, seconds: float) -> bool:
        """Returns whether the kill came before the process had finished."""
        time.sleep(self.rng.uniform(0, seconds))
        process.kill()
        require(process.wait() in (0, -signal.SIGKILL), f"{process.args!r} failed by itself")
        return process.returncode != 0

    def kill_event_server(self) -> str | None:
        # With no process left on the store, the next one has to recover it from the log.
        kills_both = self.rng.random() < 0.5
        with self.traffic():
            if kills_both:
                self.kill_within(self.queries.process, 0)
            was_killed = self.kill_within(self.events.process, 0.3)
        self.events = self.urec.start("eventserver")
        if kills_both:
            self.queries = self.urec.start("deploy")
        require(was_killed, "the event server stopped by itself")
        return "event server, with the query server" if kills_both else "event server"

    def kill_import(self) -> str | None:
        with self.traffic():
            event, process = self.start_writing()
            was_killed = self.kill_within(process, self.writing_seconds)
        if was_killed and self.hidden_import() is not None:
            return "import, while it was writing"
        self.imported[event] = IMPORTED_EVENTS
        return "import, after its commit" if was_killed else None

    def kill_training(self) -> str | None:
        with self.traffic():
            was_killed = self.kill_within(self.start_training(), 1.5 * self.training_seconds)
        if was_killed and self.serving_training() != self.trainings:
            return "training, before its commit"
        self.last_good = self.trainings
        return "training, after its commit" if was_killed else None

    def verify(self) -> None:
        events = self.urec.export()
        lost = self.acknowledged - {event["eventId"] for event in events}
        require(not lost, f"{len(lost)} acknowledged events are lost")
        shown = Counter(event["event"] for event in events if event["event"] != "live")
        require(shown == self.imported, f"the imports show as {shown}, not as {self.imported}")

        require(self.serving_training() == self.last_good, "the manifest names the wrong model")
        expected = self.ranking[: self.last_good % 200 + 1]
        wait_until("the server has the last good model", lambda: self.ask(PROBE) == expected)
        probe = self.urec.folder / "probe.json"
        probe.write_text(json.dumps(PROBE))
        line = self.urec.run("batchpredict", "--input", probe, "--output", "-")
        loaded = json.loads(line)["prediction"]["itemScores"]
        require(loaded == expected, "the last good model does not load from disk")

    def recover(self) -> None:
        """Everything must work again, with no repair."""
        with self.traffic():
            self.import_whole()
            self.train()
        self.verify()

    def kill_in_turn(self, kills: int) -> None:
        faults = [self.kill_event_server, self.kill_import, self.kill_training]
        for _ in range(10 * kills):
            outcome = faults[self.outcomes.total() % len(faults)]()
            self.verify()
            if outcome:
                self.outcomes[outcome] += 1
            if self.outcomes.total() == kills:
                break
        require(self.outcomes.total() == kills, "too many kills came too late")
        require(self.outcomes["import, while it was writing"], "no kill hit an import's writes")
        self.recover()

    def fill_disk(self) -> None:
        ballast = self.urec.home / "ballast"
        with ballast.open("wb", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(1 << 16))
            except OSError as error:
                require(error.errno == errno.ENOSPC, f"the disk did not fill: {error}")
            # Room for a part of the import.
            file.truncate(file.tell() - (1 << 18))
        require(self.start_writing()[1].wait() == 1, "an import did not fail on the full disk")
        status = self.send_events(threading.Event())
        require(status == 503, f"an event got {status} on the full disk")
        require(self.start_training().wait() == 1, "a training did not fail on the full disk")
        self.verify()
        ballast.unlink()
        self.recover()


@contextmanager
def folder_with_small_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        home.mkdir()
        status = subprocess.call(["mount", "-t", "tmpfs", "-o", f"size={DISK_SIZE}", "tmpfs", home])
        require(status == 0, "cannot mount a tmpfs; run as root, or pass --no-full-disk")
        try:
            yield Path(folder)
        finally:
            subprocess.check_call(["umount", home])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="in all (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    parser.add_argument("--no-full-disk", action="store_true")
    options = parser.parse_args()
    if options.kills < 3:
        parser.error("--kills must be at least 3: one for each kind of process")
    print(f"Seed {options.seed}", flush=True)
    rng = random.Random(options.seed)

    with tempfile.TemporaryDirectory() as folder, Urec(Path(folder)) as urec:
        soak = Soak(urec, rng)
        soak.kill_in_turn(options.kills)
    for outcome, count in sorted(soak.outcomes.items()):
        print(f"{count:4} kills: {outcome}")
    print(f"All {len(soak.acknowledged):,} acknowledged events are there.", flush=True)
    if not options.no_full_disk:
        with folder_with_small_home() as small, Urec(small) as urec:
            Soak(urec, rng).fill_disk()
        print("A full disk lost nothing, and everything worked again once there was room.")


if __name__ == "__main__":
    main()
