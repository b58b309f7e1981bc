#!/usr/bin/env bash
# A real, throwaway OpenSearch on loopback, installed from conda-forge with micromamba.
#
#   opensearch.sh start [VERSION [PORT]]    start it, and print its URL (default: 3.5.0 9200)
#   opensearch.sh stop [PORT]               stop it, and delete its data
#   opensearch.sh with VERSION COMMAND...   run it on a free port for as long as COMMAND runs,
#                                           with its URL in UREC_TEST_ELASTICSEARCH_URL
set -euo pipefail

readonly scratch=${TMPDIR:-/tmp} default_version=3.5.0 default_port=9200 patience=240

fail() {
  echo "opensearch.sh: $*" >&2
  exit 1
}

# Sets `prefix` and `distribution`.
install() {
  prefix=$scratch/opensearch-$1
  if [[ ! -x $prefix/bin/opensearch ]]; then
    command -v micromamba >/dev/null || fail "install micromamba, which fetches OpenSearch"
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge \
      "opensearch=$1" openjdk=21 >&2
  fi
  distribution=$(realpath "$prefix/bin/opensearch")
  distribution=${distribution%/bin/opensearch}
  # The server needs these two folders, and the package leaves them out.
  mkdir -p "$distribution"/{plugins,extensions}
}

# launch VERSION PORT: starts a node in the new folder $node, and sets `url` once it is ready.
launch() {
  install "$1"
  cp -R "$distribution/config" "$node"
  # The JVM writes to logs/ under the distribution, which the node's user may not own.
  sed -i '/logs\//d' "$node/config/jvm.options"
  cat >"$node/config/opensearch.yml" <<YAML
discovery.type: single-node
network.host: 127.0.0.1
http.port: $2
transport.port: 0
node.portsfile: true
path.data: $node/data
path.logs: $node/logs
cluster.routing.allocation.disk.threshold_enabled: false
YAML
  local server=("$distribution/bin/opensearch")
  if [[ $EUID == 0 ]]; then # which OpenSearch refuses to be
    chown -R nobody "$node"
    server=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "${server[@]}")
  fi
  env --chdir "$node" OPENSEARCH_JAVA_HOME="$prefix/lib/jvm" OPENSEARCH_PATH_CONF="$node/config" \
    OPENSEARCH_JAVA_OPTS="-Xms1g -Xmx1g" nohup "${server[@]}" </dev/null >"$node/console.log" 2>&1 &
  local pid=$! deadline=$((SECONDS + patience))
  echo "$pid" >"$node/pid"

  while kill -0 "$pid" 2>/dev/null && ((SECONDS < deadline)); do
    if [[ -s $node/logs/http.ports ]]; then
      url=http://$(head -n 1 "$node/logs/http.ports")
      curl --silent --fail --noproxy '*' --output /dev/null \
        "$url/_cluster/health?wait_for_status=yellow" && return
    fi
    sleep 0.5
  done
  tail -n 30 "$node/console.log" >&2
  fail "OpenSearch $1 did not start"
}

# The command line tells the node from a process that has been given its pid since.
is_running() {
  [[ -f $node/pid ]] && grep -qsz opensearch "/proc/$(<"$node/pid")/cmdline"
}

# The data is thrown away, so there is nothing to shut down gently.
remove() {
  if is_running; then
    local pid
    pid=$(<"$node/pid")
    disown -a
    kill -KILL "$pid"
    timeout 10 tail --pid "$pid" --sleep-interval 0.1 --follow /dev/null || true
  fi
  rm -rf "$node"
}

case ${1:-} in
start)
  port=${3:-$default_port}
  node=$scratch/urec-opensearch-$port
  ! is_running || fail "one runs on port $port already; stop it first"
  remove
  mkdir "$node"
  trap remove EXIT
  launch "${2:-$default_version}" "$port"
  trap - EXIT
  echo "$url"
  ;;
stop)
  node=$scratch/urec-opensearch-${2:-$default_port}
  [[ -d $node ]] || fail "this script has started none on port ${2:-$default_port}"
  remove
  ;;
with)
  (($# > 2)) || fail "write: with VERSION COMMAND..."
  node=$(mktemp -d "$scratch/urec-opensearch-XXXXXX")
  trap remove EXIT
  launch "$2" 0
  UREC_TEST_ELASTICSEARCH_URL=$url "${@:3}"
  ;;
*) fail "write: start [VERSION [PORT]] | stop [PORT] | with VERSION COMMAND..." ;;
esac
