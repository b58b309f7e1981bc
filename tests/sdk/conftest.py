"""Servers for the tests of PredictionIO's own Python SDK. UREC_BIN names the binary."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest
from predictionio import EngineClient, EventClient

from harness import ACCESS_KEY, ROOT, Urec


@pytest.fixture
def urec(tmp_path: Path) -> Iterator[Urec]:
    with Urec(tmp_path) as urec:
        yield urec


@pytest.fixture
def events(urec: Urec) -> Iterator[EventClient]:
    with closing(EventClient(ACCESS_KEY, urec.start("eventserver").url, threads=4)) as client:
        yield client


@pytest.fixture
def engine(urec: Urec) -> Iterator[EngineClient]:
    """A client of the sample shop's engine."""
    shutil.copy(ROOT / "engine.json", urec.folder)
    urec.import_sample()
    urec.run("train")
    with closing(EngineClient(urec.start("deploy").url)) as client:
        yield client
