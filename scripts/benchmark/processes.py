"""Runs and times commands."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .options import ROOT
from .report import Figure

MB_PER_KIB = 1024 / 1e6
# A command that takes this long is not repeated: noise matters less than the wait.
LONG_SECONDS = 10
# The first would change what urec does. The others hold OpenBLAS to kernels not made for this CPU.
UNINHERITED = ("UREC_", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith(UNINHERITED)}

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mb: float

    def time(self, name: str) -> Figure:
        return Figure(name, self.seconds, "s", {"peak_mb": self.peak_mb})

    def memory(self, name: str) -> Figure:
        return Figure(f"{name}, peak memory", self.peak_mb, "MB")

    def then(self, other: "Usage") -> "Usage":
        return Usage(self.seconds + other.seconds, max(self.peak_mb, other.peak_mb))


def output_of(command: Command) -> str:
    """Runs a command that must succeed."""
    done = subprocess.run(
        command, cwd=ROOT, env=ENVIRONMENT, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise RuntimeError(f"`{words}` exited with {done.returncode}:\n{done.stderr[-4000:]}")
    return done.stdout


def measure(command: Command) -> Usage:
    # Through GNU time, since a direct child's peak memory would start at this process's.
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        output_of(["/usr/bin/time", "--format=%M", f"--output={peak.name}", *command])
        return Usage(time.perf_counter() - start, int(peak.read()) * MB_PER_KIB)


def best_of(repeats: int, attempt: Callable[[], Usage]) -> Usage:
    """The least time, with the most memory."""
    attempts: list[Usage] = []
    while len(attempts) < repeats and all(usage.seconds < LONG_SECONDS for usage in attempts):
        os.sync()  # Or the command's own syncs would wait for what earlier ones wrote.
        attempts.append(attempt())
    return Usage(min(u.seconds for u in attempts), max(u.peak_mb for u in attempts))


@contextmanager
def repeating(action: Callable[[], object], period: float = 0) -> Iterator[list[float]]:
    """Repeats an action in the background, and gives the growing list of its finishing times."""
    stop = threading.Event()
    finished: list[float] = []

    def repeat() -> None:
        start = time.monotonic()
        while not stop.wait(max(0, start + len(finished) * period - time.monotonic())):
            action()
            finished.append(time.monotonic())

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(repeat)
        try:
            yield finished
        finally:
            stop.set()
        outcome.result()
