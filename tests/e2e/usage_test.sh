#!/usr/bin/env bash
# `ibshare usage` against the lab's own byte counts, across a restart, a crash, a counter clear and a tenant's removal.
# shellcheck disable=SC2119  # the library's arguments are optional
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

dumbbell_up '{lanes: 4}'
flows() { for name in gold silver bronze; do lab "$1" $name; done; }
flows pause
start_opensm
start_daemon
in_sync
ibshare tenant add bronze/job --members 'l[05-08]' --wait >/dev/null

# sweeps_pass COUNT
sweeps_pass() {
  in_sync
  await ".collector.sweeps >= $(jq .collector.sweeps status.log) + $1"
}

# within_a_percent USAGE_FILE: of what the lab's hosts have sent since before.json
within_a_percent() {
  lab sent | jq -e --slurpfile before before.json --slurpfile usage "$1" '. as $now |
    def hosts(first; last): [range(first; last + 1) | "l\(. + 100 | tostring | .[1:])" | $now[.] - $before[0][.]] | add;
    {gold: hosts(1; 1), silver: hosts(2; 4), bronze: hosts(5; 12), "bronze/job": hosts(5; 8)} as $truth |
    [$usage[0].tenants[] | select($truth[.name]) | {name, ratio: (.bytes / $truth[.name])}] | debug |
    length >= 3 and all(.ratio > 0.99 and .ratio < 1.01)' >/dev/null 2>ratios.log
}
usage_is() { ibshare usage --json "${@:2}" >usage.log && jq -e "$1" usage.log >/dev/null; }
metrics_are_right() {
  ibshare metrics --json | jq '{tenants: [.metrics[] | select(.name == "ibshare_tenant_transmit_bytes_total") |
    {name: .labels.tenant, bytes: .value}]}' >metrics.json
  within_a_percent metrics.json
}

sweeps_pass 3
lab sent >before.json
flows resume
sweeps_pass 6
echo "A restart, a crash and a counter clear, under traffic"
stop "$daemon"
sleep 1
start_daemon
sweeps_pass 6
crash "$daemon"
sleep 1
start_daemon
sweeps_pass 6
lab clear-counters
sweeps_pass 6
flows pause
sweeps_pass 4
ibshare tenant remove bronze/job --wait >/dev/null
stop "$daemon"
start_daemon
in_sync

usage_is '.warnings == [] and .unattributed_bytes == 0 and any(.tenants[]; .name == "bronze/job" and .removed)' ||
  fail "the removed tenant is missing, or bytes are unattributed"
within_a_percent usage.log || fail "usage is not within 1%"
sed 's/^\["DEBUG:",\(.*\)\]$/  \1/' ratios.log
wait_for "the metrics" metrics_are_right
exits 0 '^bronze/job +[0-9.]+ GB .* removed' ibshare usage --since 24h
exits 2 'not a time' ibshare usage --since 2026-02-30
stop "$daemon"
stop "$opensm"
