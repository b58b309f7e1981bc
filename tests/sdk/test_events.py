"""EventClient and FileExporter."""

from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone

import pytest
from predictionio import EventClient, FileExporter, NotCreatedError, NotFoundError

from harness import ACCESS_KEY, APP, Urec

TIME = datetime(2026, 3, 5, 10, 20, 30, 123456, timezone(timedelta(hours=-7)))
PROPERTIES = {"stars": 4.5, "tags": ["Grüße", "東京"], "gift": {"wrapped": True}}
RATING = {
    "event": "rate",
    "entityType": "user",
    "entityId": "7",
    "targetEntityType": "item",
    "targetEntityId": 'a/b "c"',
    "properties": PROPERTIES,
    "eventTime": "2026-03-05T10:20:30.123-07:00",
}


def rate(client: EventClient | FileExporter):
    return client.create_event("rate", "user", 7, "item", 'a/b "c"', PROPERTIES, TIME)


def as_sent(event: dict) -> dict:
    return {key: value for key, value in event.items() if key not in ("eventId", "creationTime")}


def test_the_server_is_alive(events: EventClient):
    assert events.get_status() == {"status": "alive"}


def test_an_event_is_read_back_as_it_was_sent(events: EventClient):
    event_id = rate(events).json_body["eventId"]
    event = events.get_event(event_id)
    assert event["eventId"] == event_id
    assert as_sent(event) == RATING


def test_a_deleted_event_is_gone(events: EventClient):
    doomed, kept = (rate(events).json_body["eventId"] for _ in range(2))
    events.delete_event(doomed)
    for call in (events.get_event, events.delete_event):
        with pytest.raises(NotFoundError, match="status: 404"):
            call(doomed)
    assert [event["eventId"] for event in events.get_events()] == [kept]


def test_events_are_listed_by_time_entity_and_order(events: EventClient):
    for user, day in [("u1", 3), ("u1", 1), ("u2", 4), ("u1", 2)]:
        time = datetime(2026, 3, day, tzinfo=UTC)
        events.record_user_action_on_item("view", user, day, event_time=time)

    def days(**search) -> list[int]:
        return [int(event["targetEntityId"]) for event in events.get_events(**search)]

    assert days() == [1, 2, 3, 4]
    assert days(limit=2) == [1, 2]
    assert days(startTime="2026-03-02T01:00:00+01:00", untilTime="2026-03-04T00:00:00Z") == [2, 3]
    assert days(entityType="user", entityId="u1", reversed=True) == [3, 2, 1]
    with pytest.raises(NotFoundError, match="status: 404"):
        days(entityType="user", entityId="nobody")


@pytest.mark.parametrize("kind", ["user", "item"])
def test_property_calls_store_property_events(events: EventClient, kind: str):
    getattr(events, f"set_{kind}")("x", {"colour": ["red"]})
    getattr(events, f"unset_{kind}")("x", {"colour": None})
    getattr(events, f"delete_{kind}")("x")
    stored = events.get_events(entityType=kind, entityId="x")
    assert [(event["event"], event["properties"]) for event in stored] == [
        ("$set", {"colour": ["red"]}),
        ("$unset", {"colour": None}),
        ("$delete", {}),
    ]


def test_asynchronous_events_are_each_stored_once(events: EventClient):
    requests = [events.arecord_user_action_on_item("view", n % 7, n) for n in range(200)]
    ids = [request.get_response().json_body["eventId"] for request in requests]
    assert len(set(ids)) == len(requests)
    assert sorted(event["eventId"] for event in events.get_events(limit=-1)) == sorted(ids)


def test_an_invalid_event_is_refused_with_the_reason(events: EventClient):
    with pytest.raises(NotCreatedError, match=r"status: 400.*reserved"):
        events.create_event("$rate", "user", "u1")


def test_channels_keep_their_events_apart(urec: Urec, events: EventClient):
    urec.run("app", "channel-new", APP, "mobile")
    with closing(EventClient(ACCESS_KEY, events.url, channel="mobile")) as mobile:
        event_id = rate(mobile).json_body["eventId"]
        assert as_sent(mobile.get_event(event_id)) == RATING
    with pytest.raises(NotFoundError, match="status: 404"):
        events.get_event(event_id)


@pytest.mark.parametrize(("key", "status"), [("no-such-key", 401), ("views-only-key", 403)])
def test_a_key_must_allow_the_event(urec: Urec, events: EventClient, key: str, status: int):
    urec.run("accesskey", "new", "--key", "views-only-key", APP, "view")
    refusal = pytest.raises(NotCreatedError, match=f"status: {status}")
    with closing(EventClient(key, events.url)) as client, refusal:
        rate(client)


def test_an_exported_file_is_imported(urec: Urec):
    path = urec.folder / "events.json"
    with closing(FileExporter(path)) as exporter:
        rate(exporter)
    urec.run("import", "--appid", "1", "--input", path)
    assert [as_sent(event) for event in urec.export()] == [RATING]
