#!/usr/bin/env bash
# Usage: service_clients_test.sh BUILD_DIR [CASE...]
# What systemd, a waiting client and a scraper see when something else is in the way.
# shellcheck disable=SC2119,SC2317  # the library's arguments are optional; the cases are called by name
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"
shift

dumbbell_up '{lanes: 4}'
write_policy next.yaml 1 2 4
port=$(free_port)
echo "metrics: {port: $port}" >config.yaml
start_opensm
start_daemon --config config.yaml
in_sync

# second_exits CODE PATTERN CONFIGURATION
second_exits() {
  echo "$3" >second.yaml
  IBSHARE_RUN_DIR=$scratch/second exits "$1" "$2" timeout 60 ibshared --policy policy.yaml --state-dir second --config second.yaml
}

only_a_mistake_stops_restarts() {
  second_exits 1 'cannot serve metrics' "metrics: {port: $port}"
  second_exits 1 guid2mkey 'keys: {guid2mkey_file: guid2mkey}'
  second_exits 1 no-such-user 'opensm_user: no-such-user'
  mkdir -p second/generations
  echo '{"format": 99}' >second/generations/000001.json
  second_exits 1 000001.json 'cc: off'
  rm -r second
  second_exits 2 period 'period: soon'
}

a_name_with_a_blank_is_refused() {
  exits 2 'job1 ' ibshare tenant add 'job1 ' --members l20
  in_sync '[tenant("job1")] == []'
}

an_overtaken_wait_says_so() {
  local generation status=0
  generation=$(jq .generation status.log)
  lab dead sw-r
  background wait.log ibshare apply next.yaml --wait --timeout 60s
  local waiting=$!
  await ".generation == $generation + 1"
  ibshare rollback >/dev/null
  lab alive sw-r
  wait "$waiting" || status=$?
  ((status == 1)) || fail "the overtaken apply gave $status"
  grep -q 'was superseded by revision' wait.log || fail "$(<wait.log)"
  ibshare tenant add job --members l20,r20 --wait --json | jq -e '.confirmed and .revision == 4' >/dev/null ||
    fail "the next change has no revision of its own"
}

a_client_that_gave_up_changes_nothing() {
  kill -STOP "$daemon"
  IBSHARE_TIMEOUT=300ms exits 3 'no answer' ibshare tenant add late --members l21
  kill -CONT "$daemon"
  exits 0 'has SL' ibshare tenant add after --members l22 --wait
  expect '[tenant("late")] == []'
}

idle_connections_hold_up_no_scrape() {
  local idle=() fd
  for _ in {1..12}; do
    exec {fd}<>"/dev/tcp/127.0.0.1/$port"
    idle+=("$fd")
  done
  exits 0 '^ibshare_tenants ' socat -t 60 - "TCP:127.0.0.1:$port,shut-none" < <(printf 'GET /metrics HTTP/1.0\r\n\r\n')
  for fd in "${idle[@]}"; do
    ! read -r -t 0 -u "$fd" || fail "the scrape waited for an idle connection to be closed"
    exec {fd}>&-
  done
}

a_flapping_link_is_no_other_writer() {
  local round sweeps
  for round in {1..12}; do
    write_policy flap.yaml "$((round + 4))" 2 1
    lab unlink sw-l/2
    background flap.log ibshare apply flap.yaml
    sleep "0.$((round % 3 + 1))"
    lab relink sw-l/2
    sleep "0.$((round % 2 + 1))"
  done
  in_sync '.fabric.host_ports == 65'
  # Long enough for a suspect to be blamed.
  sweeps=$(jq .collector.sweeps status.log)
  await ".collector.sweeps > $sweeps + 8"
  expect '.writer.drift == 0'
}

restore_works_on_a_full_disk() {
  prlimit --pid "$daemon" --fsize=0:unlimited
  exits 0 'restart of ibshared puts the policy back' ibshare restore
  expect 'finding("state-not-saved") and finding("restored")'
  shares_settle 8 25 67
  prlimit --pid "$daemon" --fsize=unlimited
  await '.state == "observing"'
}

(($# > 0)) || set -- only_a_mistake_stops_restarts a_name_with_a_blank_is_refused an_overtaken_wait_says_so \
  a_client_that_gave_up_changes_nothing idle_connections_hold_up_no_scrape a_flapping_link_is_no_other_writer \
  restore_works_on_a_full_disk
for name in "$@"; do
  echo "${name//_/ }"
  "$name"
done
stop "$daemon"
stop "$opensm"
