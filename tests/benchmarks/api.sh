# shellcheck shell=bash
# shellcheck disable=SC2154  # scripts/bench has the rest
# The case `api` of scripts/bench: 16 clients, each one curl on one TLS connection, change tenants without pause.
clients=16 changes=1000 standing=18

# plan_changes: a line of JSON for each. A client first adds its standing tenants, and then in turn adds one, changes
# one and removes one, so that queries are always of the same size. A tenant is eight hosts from all over the fabric,
# and each change's weight is its own.
plan_changes() {
  jq -Rnc --argjson clients $clients --argjson changes $changes --argjson standing $standing '[inputs] as $hosts |
    def job($client; $n; $method): {client: $client, method: $method, name: "cloud/c\($client)-\($n)"} + if $method != "PUT" then {} else
      {body: {members: [range(8) as $m | $hosts[((($n % 27) * $clients + $client) + $m * 432) * 1009 % ($hosts | length)]]}} end;
    [(range($standing * $clients) | job(. % $clients; . / $clients | floor; "PUT")),
     (range($changes) | (. % $clients) as $client | (. / $clients | floor) as $turn | ($turn / 3 | floor) as $n |
       [job($client; $n + $standing; "PUT"), job($client; $n + 9; "PATCH"), job($client; $n; "DELETE")][$turn % 3])] |
    to_entries[] | .value + {id: .key} | if .method == "DELETE" then . else .body.weight = 1 + .id / 1000 end' ../hosts
}

# start_clients BELOW: on the changes with a lower id that are not in the file `answers`, to which they add
start_clients() {
  local client
  askers=()
  for ((client = 0; client < clients; client++)); do
    jq -rs --slurpfile answers answers --arg url "$url" "map(select(.client == $client and .id < $1))"' |
      ([$answers[] | select(.status == "200").id] | INDEX(.)) as $done | map(select($done[.id | tostring] | not) |
        "url = \($url)/tenants/\(.name)\nrequest = \(.method)\ndata = \(.body // {} | tojson | tojson)
         header = @auth\ncacert = api.crt\noutput = /dev/null
         write-out = \("%{stderr}{\"id\": \(.id), \"status\": \"%{http_code}\"}\n" | tojson)") | join("\nnext\n")' changes >"client-$client"
  done
  began=$EPOCHREALTIME
  for ((client = 0; client < clients; client++)); do
    # Through grep, since curl writes standard error a character at a time.
    { curl -s --fail-early -K "client-$client" 2>&1 || true; } | grep --line-buffered . >>answers &
    askers+=($!)
  done
}
answered() { (($(wc -l <answers) >= $1)); }

# start_queries FILE COUNT: ten a second, of the status and of one tenant in turn; its process id is in $!
start_queries() {
  curl -s --fail-early --rate 10/s --cacert api.crt -H @auth -w '%{stderr}%{http_code} %{url} %{time_total}\n' \
    -K <(for ((i = 0; i < $2; i += 2)); do printf 'url = %s\n' "$url/status" "$url/tenants/cloud"; done) >/dev/null 2>>"$1" &
  started+=($!)
}
# query_ms FILE PATH
query_ms() { awk -v url="$url/$2" '$1 == 200 && $2 == url { print $3 * 1000 }' "$1" | jq -s 'sort | .[length / 2 | floor]'; }

# Each tenant must be as its last acknowledged change left it, or as one that was then under way would.
count_lost() {
  curl -sSf --cacert api.crt -H @auth "$url/tenants" | jq --slurpfile changes changes --slurpfile answers answers '
    INDEX(.tenants[]; .name) as $now | INDEX($answers[]; .id) as $answer |
    [$changes | group_by(.name)[] | map(.status = $answer[.id | tostring].status | select(.status)) | select(length > 0) |
      $now[.[0].name].spec.weight as $weight | [{}] + . | .[(map(.status) | rindex("200") // 0):] |
      select(any(.body.weight == $weight) | not)] | length'
}

start_api_daemon() {
  tapped daemon ibshared --policy policy.yaml --state-dir state --cc off --config ibshared.yaml
  daemon=$!
  wait_for "the daemon" in_sync
}

measure_api() {
  local url askers asker port busy lost first=$((clients * standing))
  list_hosts 1
  line "$name" IBShare peer ratio
  mkdir ours
  cd ours || exit
  go_to ours
  bring_up 'event_plugin_name ibshare_osm'
  port=$(free_port)
  url=https://127.0.0.1:$port/v1
  export no_proxy=127.0.0.1
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench \
    -addext subjectAltName=IP:127.0.0.1 -keyout api.key -out api.crt 2>/dev/null
  echo "bench tenants:cloud $(openssl rand -hex 32)" >tokens
  awk '{ print "Authorization: Bearer " $3 }' tokens >auth
  echo 'tenants: {cloud: {members: []}}' >policy.yaml
  printf '%s\n' 'mads: {timeout: 5s, smp_window: 64}' \
    "api: {listen: '127.0.0.1:$port', certificate_file: api.crt, key_file: api.key, tokens_file: tokens}" >ibshared.yaml
  plan_changes >changes
  : >answers
  say "IBShare: the standing tenants"
  start_api_daemon
  start_clients $first
  wait "${askers[@]}"
  wait_for "the standing tenants" in_sync
  start_queries idle 100
  wait $!

  say "IBShare: changes, until it is killed"
  start_clients $((first + changes))
  start_queries busy 10000
  asker=$!
  wait_for "half the changes" answered $((first + changes / 2))
  kill -KILL "$daemon"
  busy=$(calc "$EPOCHREALTIME - $began")
  wait "$daemon" "$asker" "${askers[@]}" 2>/dev/null || true
  began=$EPOCHREALTIME
  start_api_daemon
  row "From a restart to in-sync, s" "$EPOCHREALTIME - $began"
  lost=$(count_lost)
  row "Tenants not as acknowledged, after the kill" "$lost"

  say "IBShare: the other changes"
  start_clients $((first + changes))
  start_queries busy 10000
  asker=$!
  wait "${askers[@]}"
  busy=$(calc "$busy + $EPOCHREALTIME - $began")
  kill "$asker"
  began=$EPOCHREALTIME
  wait_for "the last change" in_sync
  row "From the last answer to in-sync, s" "$EPOCHREALTIME - $began"
  row "Changes a second" "$changes / $busy"
  row "Status meanwhile, ms (peer: idle)" "$(query_ms busy status)" "$(query_ms idle status)"
  row "One tenant meanwhile, ms (peer: idle)" "$(query_ms busy tenants/cloud)" "$(query_ms idle tenants/cloud)"
  ((lost + $(count_lost) == 0)) || fail "an acknowledged change was lost"
  # A removal that was stored but not answered finds nothing the second time.
  (($(jq -s 'map(select(.status == "200" or .status == "404").id) | unique | length' answers) == first + changes)) ||
    fail "some changes were refused"
  shut_down "$daemon"
}
