"""Servers for the tests that check urec with other people's tools. UREC_BIN names the binary."""

from collections.abc import Iterator

import pytest

from harness import ROOT, Urec


@pytest.fixture(scope="module")
def shop(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Urec]:
    """The sample shop, trained with the engine.json beside this file."""
    with Urec(tmp_path_factory.mktemp("shop")) as urec:
        (urec.folder / "engine.json").symlink_to(ROOT / "tests/api/engine.json")
        urec.import_sample()
        urec.run("train")
        yield urec


@pytest.fixture(scope="module")
def servers(shop: Urec) -> dict[str, str]:
    """The URLs of the shop's servers."""
    return {
        "events": shop.start("eventserver", "--stats").url,
        "queries": shop.start("deploy").url,
    }
