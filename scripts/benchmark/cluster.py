"""OpenSearch: this run's indexes, and the Universal Recommender's way of using one."""

import json
import secrets
from collections.abc import Iterator
from urllib.parse import unquote

from .load import send
from .population import Json

PAGE = 2000
MAX_QUERY_EVENTS = 100


class Cluster:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self._token = f"benchmark-{secrets.token_hex(4)}"

    def own_name(self, name: str) -> str:
        """An `indexName` whose indexes `remove_indexes` covers."""
        return f"{self._token}-{name}"

    def remove_indexes(self) -> None:
        for index in send("GET", f"{self.url}/urec-{self.own_name('*')}/_alias"):
            send("DELETE", f"{self.url}/{index}")

    def copy_as_original(self, index_name: str, indicators: list[str]) -> str:
        """Indexes a classic model's correlators as keyword fields. Returns the URL to search."""
        copy = f"{self.url}/urec-{self.own_name('original')}"
        fields = {name: {"type": "keyword"} for name in indicators} | {"popRank": {"type": "float"}}
        settings = {"number_of_shards": 1, "number_of_replicas": 0}
        send("PUT", copy, {"settings": settings, "mappings": {"properties": fields}})
        for page in self._sources(f"urec-{index_name}"):
            lines: list[Json] = []
            for source in page:
                signals = source["signals"]
                terms = {
                    name: [unquote(term) for term in signals[f"s{number}"]]
                    for number, name in enumerate(indicators)
                }
                rank = {"popRank": source["ranks"].get("r0", 0)}
                lines += [{"index": {"_id": source["id"]}}, terms | rank]
            reply = send("POST", f"{copy}/_bulk", "".join(json.dumps(x) + "\n" for x in lines))
            if reply["errors"]:
                refused = next(item for item in reply["items"] if "error" in item["index"])
                raise RuntimeError(f"the cluster refused a document: {refused}")
        for step in ("_refresh", "_forcemerge?max_num_segments=1", "_refresh"):
            send("POST", f"{copy}/{step}")
        return f"{copy}/_search"

    def _sources(self, index: str) -> Iterator[list[Json]]:
        search: Json = {"size": PAGE, "sort": ["id"], "_source": ["id", "signals", "ranks"]}
        while hits := send("POST", f"{self.url}/{index}/_search", search)["hits"]["hits"]:
            yield [hit["_source"] for hit in hits]
            search["search_after"] = hits[-1]["sort"]


def original_query(history: dict[str, list[str]], primary: str) -> Json:
    """The search that the Universal Recommender makes of a user's history, which is newest first.

    It has a `term` for each item where the original has one `terms`, which since Elasticsearch 6
    scores the same however many match.
    """
    terms = [
        {"term": {event: item}}
        for event, items in history.items()
        for item in dict.fromkeys(items[:MAX_QUERY_EVENTS])
    ]
    backfill = {"constant_score": {"filter": {"match_all": {}}, "boost": 0}}
    blacklist = {"ids": {"values": history.get(primary, [])}}
    return {
        "size": 20,
        "query": {"bool": {"should": [*terms, backfill], "must_not": [blacklist]}},
        "sort": [{"_score": "desc"}, {"popRank": "desc"}],
    }
