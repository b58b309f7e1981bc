"""EngineClient, and how it sees what EventClient sends."""

import time

import pytest
from predictionio import EngineClient, EventClient, NotFoundError


def items(engine: EngineClient, **query) -> list[str]:
    return [result["item"] for result in engine.send_query(query)["itemScores"]]


def only(name: str, value: str) -> list[dict]:
    return [{"name": name, "values": [value], "bias": -1}]


def test_the_empty_query_gets_backfill(engine: EngineClient):
    assert [result["score"] for result in engine.send_query({})["itemScores"]] == [0] * 20


@pytest.mark.parametrize(
    ("query", "book"),
    [
        ({"user": "visitor-1"}, "book-bread"),
        ({"item": "tent-2p"}, "book-trails"),
        ({"itemSet": ["coffee-beans", "dripper"]}, "book-coffee"),
    ],
)
def test_each_kind_of_query_finds_the_fitting_book(engine: EngineClient, query: dict, book: str):
    assert items(engine, **query, fields=only("categories", "books"), num=1) == [book]


def test_a_bad_query_is_refused_with_the_reason(engine: EngineClient):
    with pytest.raises(NotFoundError, match=r"status: 400.*user"):
        engine.send_query({"usr": "visitor-1"})


def test_an_event_counts_in_the_next_query(engine: EngineClient, events: EventClient):
    query = {"user": 42, "fields": only("categories", "books")}
    events.record_user_action_on_item("search", 42, "tent")
    events.record_user_action_on_item("view", 42, "sleeping-bag")
    assert items(engine, **query)[0] == "book-trails"
    events.record_user_action_on_item("buy", 42, "book-trails")
    assert "book-trails" not in items(engine, **query)


def test_item_changes_act_without_training(engine: EngineClient, events: EventClient):
    def wait_for_sale(expected: set[str]):
        deadline = time.monotonic() + 60
        while (found := set(items(engine, fields=only("offer", "sale")))) != expected:
            assert time.monotonic() < deadline, found
            time.sleep(0.02)

    for item in ("dripper", "pruners", "brand-new"):
        events.set_item(item, {"offer": ["sale"]})
    wait_for_sale({"dripper", "pruners", "brand-new"})
    events.unset_item("dripper", {"offer": None})
    events.delete_item("pruners")
    wait_for_sale({"brand-new"})
