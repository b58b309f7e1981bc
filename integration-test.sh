#!/usr/bin/env bash
# Imports the sample shop into a scratch home, then trains and deploys each example engine, sends
# it every example query over HTTP, and checks the replies. Needs curl and jq.
#
#   ./integration-test.sh                            on the embedded index
#   UREC_ELASTICSEARCH_URL=URL ./integration-test.sh on that cluster, in indexes that it removes
#
# UREC_BIN names the binary to test. By default a debug build is made.
# shellcheck disable=SC2016 # $names in single quotes are jq's
set -euo pipefail

urec=${UREC_BIN:+$(realpath "$UREC_BIN")}
cd "$(dirname "$0")"
if [[ -z $urec ]]; then
  urec=$(cargo build --locked --bin urec --message-format json-render-diagnostics |
    jq -r '.executable // empty')
fi

work=$(mktemp -d)
export UREC_HOME=$work/home
server='' passed=0 failed=0

stop_server() {
  [[ -z $server ]] || { kill "$server" && wait "$server"; }
  server=
}

clean_up() {
  stop_server || true
  "$urec" app delete shop --force >/dev/null || true
  rm -rf "$work"
}
trap clean_up EXIT

# check DESCRIPTION COMMAND...
check() {
  if "${@:2}" >"$work/check.log" 2>&1; then
    echo "ok      $engine: $1"
    passed=$((passed + 1))
  else
    echo "FAILED  $engine: $1"
    cat "$work/check.log"
    failed=$((failed + 1))
  fi
}

# Trains and deploys the engine, and leaves each query's reply in $work/replies.json, by name.
ask() {
  engine=$1
  # An index name of its own keeps the test away from a real engine's alias.
  jq --arg suffix "-test-$$" '.algorithms[0].params.indexName += $suffix' "$engine" >"$work/engine.json"
  "$urec" train --engine-dir "$work" >/dev/null
  rm -f "$work/ready" && mkfifo "$work/ready"
  "$urec" deploy --engine-dir "$work" --port 0 >"$work/ready" &
  server=$!
  local announcement query
  read -r -t 120 announcement <"$work/ready"
  for query in examples/queries/*.json; do
    curl --silent --show-error --fail --noproxy '*' --max-time 60 \
      "${announcement##* }/queries.json" --data-binary "@$query" |
      jq --arg name "$(basename "$query" .json)" --slurpfile query "$query" \
        '{($name): {num: $query[0].num, results: .itemScores}}'
  done | jq --slurp add >"$work/replies.json"
  stop_server
  check "every list is full, ordered by score, and without repeats" holds \
    'all(.[]; (.results | unique_by(.item) | length) == .num and (.results | descending(.score)))'
}

# Whether a jq condition is true of the replies.
holds() {
  jq --exit-status --rawfile catalogue data/items.csv --rawfile events data/events.csv '
    def ids: .results | map(.item);
    def descending(value): map(-value) | . == sort;
    def goods($category): [$catalogue | scan("(?m)^([^,\n]+),.*[,|]\($category)[,|]")[0]];
    def bought($user): [$events | scan("(?m)^\($user),buy,([^,]+),")[0]];
    def within($others): . != [] and . - $others == [];
    def apart_from($others): $others != [] and . - $others == .;
    '"$1" "$work/replies.json" || { lists && false; }
}

lists() {
  jq --raw-output 'to_entries | sort_by(.key)[]
    | "\(.key): \(.value.results | map("\(.item) \(.score * 100 | round / 100)") | join(", "))"' \
    "$work/replies.json"
}

"$urec" status
"$urec" app new shop >/dev/null
"$urec" import --app shop --items data/items.csv
"$urec" import --app shop --input data/events.csv

ask examples/engines/classic.json
lists >"$work/lists.txt"
check "the lists and scores are the expected ones" diff -u data/expected-classic.txt "$work/lists.txt"

# The default weighting is learned, so these checks are what any sound weighting would pass.
ask engine.json
check "a search and a view lead to that hobby's goods" holds '.visitor | ids[:3] | within(goods("baking"))'
check "a tent leads to other camping goods" holds \
  '.["similar-items"] | ids | (.[:3] | within(goods("camping"))) and apart_from(["tent-2p"])'
check "a cart leads to goods that are not in it" holds \
  '.cart | ids | (.[:3] | within(goods("coffee"))) and apart_from(["dripper", "hand-grinder"])'
check "a customer's purchases are left out" holds '.user | ids | apart_from(bought("shopper-1"))'
check "blacklisted items are left out" holds '.["product-page"] | ids | apart_from(["coffee-beans"])'
check "a filter leaves only books, the fitting one first" holds \
  '.filter | ids | within(goods("books")) and .[0] == "book-bread"'
check "a boost brings the fitting book to the top" holds '.boost | ids[0] == "book-trails"'
check "pages do not overlap" holds '(.visitor | ids) as $first | .["second-page"] | ids | apart_from($first)'
check "backfill has score 0" holds 'all(.popular.results[]; .score == 0)'

ask examples/engines/trending.json
check "backfill is ordered by the trend" holds \
  '.popular.results | descending(.ranks.trendRank) and .[0].ranks.trendRank > 0'

ask examples/engines/repeat-purchases.json
check "purchases may come again" holds '.user | ids | apart_from(bought("shopper-1")) | not'
check "the engine's rule holds on every query" holds '[.[] | ids[]] | apart_from(goods("running"))'

echo "$passed passed, $failed failed"
((failed == 0))
