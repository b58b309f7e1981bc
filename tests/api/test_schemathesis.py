"""schemathesis sends what the OpenAPI descriptions allow, and what they do not."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import requests

from harness import ACCESS_KEY, Urec

Json = dict[str, Any]

ITEMS = ["dripper", "tent-2p", "starter", "unknown"]
DATES = ["0000-01-01T00:00:00Z", "2026-03-05T10:20:30+02:00", "9999-12-31T23:59:59-23:59"]

# Random text is seldom a date or a known name, and so seldom gets past the checks of the input.
PLAUSIBLE = {
    "user entityId": ["shopper-1", "visitor-1", "unknown"],
    "item itemSet candidates blacklistItems whyNot targetEntityId": ITEMS,
    "entityType targetEntityType": ["user", "item"],
    "event eventNames chosen": ["buy", "view"],
    "shown": ["shown", "search"],
    "signals": ["buy", "categories", "userKnn", "baskets"],
    "name property by spread": ["categories", "price", "released"],
    "time currentDate before until eventTime startTime untilTime": DATES,
    "within halfLife": ["1ns", "3 days", "1e30 days"],
    "rankBy": ["popRank", "price"],
    "scenario": ["home"],
}
CHOICES = {key: values for keys, values in PLAUSIBLE.items() for key in keys.split()}

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,unsupported_method,allow_header_conformance"
)


def plausible(description: Json) -> Json:
    """The description, with the texts in requests limited to the choices above."""
    keys = [
        (parameter["name"], parameter["schema"])
        for path in description["paths"].values()
        for operation in path.values()
        for parameter in operation["parameters"]
    ]
    for name, schema in description["components"]["schemas"].items():
        if name == "SentEvent" or schema.get("additionalProperties") is False:
            keys += schema["properties"].items()
    for name, schema in keys:
        if name in CHOICES:
            text = schema.get("items", schema)
            text.clear()
            text["enum"] = CHOICES[name]
    return description


def check(folder: Path, url: str, description: Json, key: str, *options: str) -> None:
    (folder / "openapi.json").write_text(json.dumps(description))
    command = [Path(sys.executable).with_name("schemathesis"), "run", "openapi.json"]
    settings = f"""
        --url {url} --checks {CHECKS} --seed 1 --generation-database none
        --generation-with-security-parameters false --suppress-health-check all
    """.split()
    header = f"Authorization: Bearer {key}"
    subprocess.run([*command, *settings, "--header", header, *options], cwd=folder, check=True)


def describe(url: str) -> Json:
    return requests.get(f"{url}/openapi.json").json()


def successes(url: str, route: str) -> int:
    series = rf'urec_http_requests_total{{method="POST",route="{route}",status="2.."}} (\d+)'
    return sum(map(int, re.findall(series, requests.get(f"{url}/metrics").text)))


@pytest.mark.parametrize("server", ["queries", "events"])
def test_any_request_gets_a_described_reply(
    servers: dict[str, str], server: str, tmp_path: Path
) -> None:
    url = servers[server]
    check(tmp_path, url, describe(url), ACCESS_KEY, "--max-examples", "50")


@pytest.mark.parametrize("server", ["queries", "events"])
def test_a_plausible_request_gets_a_described_reply(
    servers: dict[str, str], server: str, tmp_path: Path
) -> None:
    url, route = servers[server], f"/{server}.json"
    before = successes(url, route)
    options = ["--mode", "positive", "--phases", "fuzzing", "--max-examples", "200"]
    check(tmp_path, url, plausible(describe(url)), ACCESS_KEY, *options)
    assert successes(url, route) >= before + 20


def test_the_admin_routes_give_described_replies(shop: Urec, tmp_path: Path) -> None:
    url, key = shop.start("serve").url, shop.run("accesskey", "admin").strip()
    check(tmp_path, url, describe(url), key, "--include-path-regex", "^/(reload|train)$")
    assert successes(url, "/reload") and successes(url, "/train")
