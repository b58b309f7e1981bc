"""Prometheus's promtool accepts the metrics, and the alerts in the docs."""

import re
import subprocess
from pathlib import Path

import pytest
import requests

from harness import ROOT

PAGE = (ROOT / "docs/monitoring.md").read_text()


def scrape(url: str) -> str:
    """The metrics, once there is a request to count."""
    requests.get(url).raise_for_status()
    return requests.get(f"{url}/metrics").text


@pytest.mark.parametrize("server", ["events", "queries"])
def test_the_metrics_are_well_formed(servers: dict[str, str], server: str) -> None:
    metrics = scrape(servers[server])
    assert "urec_http_requests_total{" in metrics
    subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


def test_the_docs_name_exactly_the_metrics_that_exist(servers: dict[str, str]) -> None:
    metrics = "".join(map(scrape, servers.values()))
    named = {name.removesuffix("_bucket") for name in re.findall(r"\burec_\w+", PAGE)}
    assert named == set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE))


def test_the_alerts_in_the_docs_are_valid(tmp_path: Path) -> None:
    [rules] = re.findall(r"```yaml\n(groups:.*?)```", PAGE, re.DOTALL)
    (tmp_path / "rules.yml").write_text(rules)
    subprocess.run(["promtool", "check", "rules", tmp_path / "rules.yml"], check=True)
