"""HTTP: single requests, and load from wrk. Any refusal or socket error is an exception."""

import json
import random
import tempfile
import urllib.error
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from typing import Any

from .population import Json
from .processes import measure, output_of
from .report import Figure

SCRIPTS = Path(__file__).parent
QUERY_CONNECTIONS = 8
EVENT_CONNECTIONS = 64
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Load:
    per_second: float
    p50_ms: float
    p99_ms: float

    @staticmethod
    def mean(loads: Sequence["Load"]) -> "Load":
        return Load(
            mean(load.per_second for load in loads),
            mean(load.p50_ms for load in loads),
            mean(load.p99_ms for load in loads),
        )

    def rate(self, name: str, **details: float) -> Figure:
        latency = {"p50_ms": self.p50_ms, "p99_ms": self.p99_ms}
        return Figure(name, self.per_second, "/s", latency | details)


def send(method: str, url: str, body: object = None) -> Any:
    """Sends text as it is, and anything else as JSON."""
    text = body if body is None or isinstance(body, str) else json.dumps(body)
    data = None if text is None else text.encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    try:
        with DIRECT.open(request, timeout=600) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"{method} {url}: {error.code} {error.read(2000).decode()}") from None


def wrk(script: str, url: str, seconds: int, connections: int) -> list[str]:
    # One thread, since wrk shares the cores with the server.
    limits = [f"--connections={connections}", f"--duration={seconds}s", "--timeout=60s"]
    return ["wrk", "--threads=1", *limits, f"--script={SCRIPTS / script}", url, "--"]


def load(
    url: str, bodies: Sequence[Json], seconds: int, connections: int = QUERY_CONNECTIONS
) -> Load:
    """Posts the bodies in turn, from a random one on. With no bodies it sends GET."""
    if bodies:
        send("POST", url, bodies[0])  # wrk would not show the reason for a refusal.
    first = random.randrange(len(bodies) or 1)
    with tempfile.NamedTemporaryFile("w") as file:
        for body in (*bodies[first:], *bodies[:first]):
            print(json.dumps(body, separators=(",", ":")), file=file)
        file.flush()
        output = output_of([*wrk("load.lua", url, seconds, connections), file.name])
    result = json.loads(output.splitlines()[-1])
    if result["errors"] or not result["requests"]:
        raise RuntimeError(f"{url} failed under load:\n{output}")
    return Load(result["requests"] / result["seconds"], result["p50_ms"], result["p99_ms"])


def post_each(url: str, lines: Path) -> float:
    """Posts each line of a file once, in a request of its own. Returns the seconds it took."""
    return measure([*wrk("post_each.lua", url, 900, EVENT_CONNECTIONS), lines]).seconds
