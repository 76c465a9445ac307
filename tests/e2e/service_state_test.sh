#!/usr/bin/env bash
# Changes, stored state and the sockets: what is refused or damaged changes nothing.
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

dumbbell_up '{lanes: 4, without_cc: l20}'
start_opensm
wait_for "the subnet" subnet_up
# Control_Map is left out: it only says which SLs the last Set was for.
held() {
  tables "$(lid_of sw-l)" 39 && tables "$(lid_of l01)" 1
  sim ibccquery CACongestionSetting "$(lid_of l01)" | grep -v Control_Map
}
originals=$(held)
sets() { mad_count '.method == "set"'; }

echo "--observe measures without a Set, and stores nothing"
lab reset-mads
start_daemon --observe
await '.state == "observing" and (tenant("bronze").gbps // 0) > 60'
exits 0 'would write 1[0-9][0-9] ports' ibshare apply policy.yaml --dry-run
exits 1 'observe' ibshare apply policy.yaml
stop "$daemon"
(($(sets) == 0)) || fail "$(sets) Sets"
[[ ! -e state ]] || fail "there is a state directory"

echo "--cc off sends no congestion control MAD, nor does the plugin"
lab reset-mads
start_daemon --cc off
in_sync '.collector.sweeps >= 3'
stop "$daemon"
(($(mad_count '.class == "cc"') == 0)) || fail "$(lab mads)"

echo "systemd hears of readiness, the state and the watchdog"
background notify.log socat -u "UNIX-RECV:$scratch/notify" -
wait_for "the socket" test -S notify
echo 'query_group: "4242"' >config.yaml
NOTIFY_SOCKET=$scratch/notify WATCHDOG_USEC=1000000 start_daemon --config config.yaml
in_sync '.fabric.ports_with_cc > 0'
for word in READY=1 WATCHDOG=1 STATUS=in-sync; do wait_for "$word" grep -q "$word" notify.log; done
lab adopt-sls

echo "Dry run, apply, refusals, reload and history"
write_policy next.yaml 1 2 4
exits 0 '~ gold: weight 4 -> 1' ibshare apply next.yaml --dry-run
sed 's/weight: [12],/min: 60%,/' next.yaml >greedy.yaml
exits 1 'greedy.yaml:[0-9]+: .*120' ibshare apply greedy.yaml
exits 2 ':3: .*weight' ibshare apply <(sed s/weight/wieght/ next.yaml)
in_sync '.generation == 1'
exits 0 'Every port has confirmed' ibshare apply next.yaml --wait
shares_settle 14 29 57
exits 0 'Nothing to change' ibshare apply next.yaml
cp greedy.yaml policy.yaml
kill -HUP "$daemon"
in_sync '.generation == 2 and finding("policy-refused")'
write_policy policy.yaml 2 4 1
kill -HUP "$daemon"
in_sync '.generation == 3 and (finding("policy-refused") | not)'
exits 0 'generation 4' ibshare rollback 1 --wait
[[ $(ibshare history --json | jq -c '[.generations[].cause]') == '["start","apply","reload","rollback to 1"]' ]] ||
  fail "history: $(ibshare history)"
ibshare history 2 | cmp - next.yaml
exits 1 'no generation 9' ibshare rollback 9

echo "Added tenants are admitted, nest, expire, and survive a crash"
exits 1 'guarantee' ibshare tenant add hog --members 'l2[1-2]' --members r21 --min-per-port 200Gb/s
exits 0 'has SL' ibshare tenant add account --weight 2
exits 0 'account/job1 has SL [0-9]+ and 2 ports' ibshare tenant add job1 --parent account --members l21,r21 --wait
exits 0 until ibshare tenant add brief --members l23 --expires 1s
await '[tenant("brief")] == []'
sls=$(assigned_sls)
crash "$daemon"
start_daemon --config config.yaml
in_sync '.generation == 4 and tenant("account/job1").added and tenant("gold").weight == 4'
[[ $(assigned_sls) == "$sls" ]] || fail "the SLs moved from $sls to $(assigned_sls)"

echo "A full disk refuses the change and keeps the state"
# A limit on file size fails writes as a full disk does, and needs no privilege.
stored=$(find state -type f | sort | xargs cksum)
prlimit --pid "$daemon" --fsize=16:unlimited
exits 1 '000005.json' ibshare apply next.yaml
exits 1 'tenants.json' ibshare tenant remove account
prlimit --pid "$daemon" --fsize=unlimited
[[ $(find state -type f | sort | xargs cksum) == "$stored" ]] || fail "the state has changed"
in_sync '.generation == 4 and tenant("account").added'
exits 0 Removed ibshare tenant remove account
expect '[tenant("account/job1")] == []'

echo "Garbage and idle clients on each socket"
mkfifo idle
exec 7<>idle
for socket in control.sock plugin.sock; do
  background tools.log socat -u OPEN:idle "UNIX-CONNECT:$IBSHARE_RUN_DIR/$socket"
  head -c 100000 /dev/urandom | send_raw $socket >/dev/null
  printf 'IBSH\1\0\0\0\377\377\377\377\0\0\0\0' | send_raw $socket >/dev/null
  { printf 'IBSH\1\0\0\0\0\1\0\0\0\0\0\0' && head -c 256 /dev/urandom; } | send_raw $socket >/dev/null
done
exits 0 'over the limit' send_raw control.sock < <(head -c 21000000 /dev/zero)
exits 0 'not a JSON object' send_raw control.sock < <(printf '[%.0s' {1..50000} && echo)
exits 0 'bad request' send_raw control.sock <<<'{"command": "apply", "file": 7}'
in_sync '.generation == 4'
(($(grep -c 'lost the plugin' run-ibshared.log) == 0)) || fail "the plugin was unseated"

if ((EUID == 0)); then
  echo "Peer credentials: a group may query, and only root may change or feed"
  cp "$build/bin/ibshare" .
  chmod -R a+rX . 2>/dev/null || true
  stranger=(setpriv --reuid 65534 --regid 65534 --clear-groups)
  member=(setpriv --reuid 65534 --regid 65534 --groups 4242)
  exits 1 "join the group '4242'" "${stranger[@]}" ./ibshare status
  exits 0 in-sync "${member[@]}" ./ibshare status
  exits 1 'permission denied' "${member[@]}" ./ibshare rollback
  "${member[@]}" socat -u /dev/null "UNIX-CONNECT:$IBSHARE_RUN_DIR/plugin.sock"
  wait_for "the refusal" grep -q 'refused a plugin of user' run-ibshared.log
fi

echo "Damaged files are set aside, and the last sound generation holds"
exits 0 'generation 5' ibshare apply next.yaml --wait
stop "$daemon"
truncate -s 100 state/generations/000005.json state/originals "$OSM_CACHE_DIR/ibshare-tables"
echo junk >state/tenants.json
stop "$opensm"
start_opensm
start_daemon
in_sync '.generation == 4 and ([.findings[] | select(.id == "state-damaged")] | length) == 3'
shares_settle 57 29 14
[[ -f state/generations/000005.json.damaged ]] || fail "the damaged file is gone"

echo "Restore puts the originals back, and that lasts through restarts"
[[ $(held) != "$originals" ]] || fail "nothing was ever written"
exits 0 'generation 6' ibshare restore
[[ $(held) == "$originals" ]] || fail "restored to $(held), not $originals"
wait_for "the plugin to forget" test ! -e "$OSM_CACHE_DIR/ibshare-tables"
stop "$daemon"
lab reset-mads
start_daemon
await '.state == "observing" and finding("restored") and .collector.sweeps >= 2'
(($(sets) == 0)) || fail "$(sets) Sets"
exits 0 'generation 7' ibshare rollback --wait
shares_settle 57 29 14

echo "OpenSM's own congestion control stops the writer"
stop "$opensm"
start_opensm 'congestion_control TRUE'
await '.state == "degraded" and finding("manager-sets-cc") and (.writing | not)'
stop "$daemon"
stop "$opensm"
