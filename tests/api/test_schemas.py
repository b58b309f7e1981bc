"""The schemas accept every example in the project, and refuse typical mistakes."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pytest
import requests
from jsonschema_rs import Draft202012Validator, Validator, meta, validator_for

from harness import ROOT, Urec

Json = dict[str, Any]


@pytest.fixture(scope="module")
def schemas(shop: Urec, servers: dict[str, str]) -> dict[str, Json]:
    described = {name: requests.get(f"{url}/openapi.json").json() for name, url in servers.items()}
    return described | {"engine": json.loads(shop.run("schema"))}


@pytest.fixture(scope="module")
def validators(schemas: dict[str, Json]) -> dict[str, Validator]:
    def component(server: str, name: str) -> Validator:
        return Draft202012Validator(schemas[server] | {"$ref": f"#/components/schemas/{name}"})

    meta.validate(schemas["engine"])
    return {
        "engine": validator_for(schemas["engine"]),
        "event": component("events", "SentEvent"),
        "query": component("queries", "Query"),
        "reply": component("queries", "Reply"),
    }


def engine(*further: Json, **params: Any) -> Json:
    ur = {"name": "ur", "params": {"appName": "shop", "eventNames": ["buy"]} | params}
    return {"algorithms": [ur, *further]}


def examples() -> Iterator[Json]:
    files = [ROOT / "engine.json", *ROOT.glob("examples/**/*.json"), *ROOT.glob("tests/**/*.json")]
    for content in (json.loads(file.read_text()) for file in files):
        yield engine(*content) if isinstance(content, list) else content
    for page in [ROOT / "README.md", ROOT / "examples/README.md", *ROOT.glob("docs/*.md")]:
        for is_lines, text in re.findall(r"```json(l?)\n(.*?)```", page.read_text(), re.DOTALL):
            yield from map(json.loads, text.splitlines() if is_lines else [text])


def kind_of(example: Json) -> str:
    marks = {"algorithms": "engine", "entityType": "event", "itemScores": "reply"}
    return next((kind for key, kind in marks.items() if key in example), "query")


@pytest.mark.parametrize("kind", ["engine", "event", "query", "reply"])
def test_every_example_is_valid(validators: dict[str, Validator], kind: str) -> None:
    found = [example for example in examples() if kind_of(example) == kind]
    assert found
    for example in found:
        validators[kind].validate(example)


def test_an_engine_may_name_its_schema_and_have_comments(
    shop: Urec, validators: dict[str, Validator]
) -> None:
    note = {"comment": "Why."}
    written = engine({"name": "mf"} | note, rankings=[note], **note) | note
    written |= {"$schema": "engine.schema.json", "scenarios": {"home": {"maxPer": note}} | note}
    validators["engine"].validate(written)
    (shop.folder / "commented.json").write_text(json.dumps(written))
    shop.run("build", "--variant", "commented.json")


@pytest.mark.parametrize(
    "mistaken",
    [
        {},
        {"algorithms": []},
        {"algorithms": [{"name": "mf"}]},
        {"algorithms": [{"name": "ur", "params": {"appName": "shop"}}]},
        engine(eventNames="buy"),
        engine(eventName=["view"]),
        engine(num=10_001),
        engine(weighting="modern"),
        engine(indicators=[{"minLLR": 5}]),
        engine(rankings=[{"type": "popular", "duration": True}]),
        engine(rules=[{"name": "stock", "bias": 0}]),
        engine({"name": "word2vec"}),
        engine({"name": "keywords"}),
        engine({"name": "mf", "params": {"dimensions": 8}}),
        engine({"name": "item2vec", "params": {"dimensions": 513}}),
        engine({"name": "userKnn", "params": {"event": "buy"}}),
        engine() | {"scenarios": {"home": {"size": 3}}},
        engine() | {"scenarios": {"home": {"variants": [{"weight": 1}]}}},
    ],
    ids=json.dumps,
)
def test_the_schema_and_urec_refuse_the_same_engine(
    shop: Urec, validators: dict[str, Validator], mistaken: Json
) -> None:
    assert not validators["engine"].is_valid(mistaken)
    (shop.folder / "mistaken.json").write_text(json.dumps(mistaken))
    assert shop.spawn("build", "--variant", "mistaken.json").wait() == 1


@pytest.mark.parametrize(
    "mistaken",
    [
        {"users": "ann"},
        {"user": ["ann"]},
        {"user": "x" * 1025},
        {"num": "3"},
        {"from": -1},
        {"fields": [{"name": "price", "lt": 5}]},
        {"pin": [{"item": "mug", "position": 0}]},
        {"explore": {"share": 2}},
        {"mix": [{"name": "all", "quota": 1, "query": {"size": 3}}]},
    ],
)
def test_the_schema_and_the_server_refuse_the_same_query(
    servers: dict[str, str], validators: dict[str, Validator], mistaken: Json
) -> None:
    assert not validators["query"].is_valid(mistaken)
    assert requests.post(f"{servers['queries']}/queries.json", json=mistaken).status_code == 400


def undescribed(value: Any) -> Iterator[str]:
    """The names of the keys and parameters that have no description."""
    if isinstance(value, list):
        for element in value:
            yield from undescribed(element)
    elif isinstance(value, dict):
        if "type" in value:
            keys = value.get("properties", {}).items()
            yield from (name for name, schema in keys if not schema.get("description"))
        if "in" in value and not value.get("description"):
            yield value["name"]
        yield from undescribed(list(value.values()))


def test_every_key_has_a_description(schemas: dict[str, Json]) -> None:
    assert list(undescribed(schemas)) == []
