#!/usr/bin/env bash
# Faults of the daemon, of OpenSM and of the fabric: the tenants keep their shares, and OpenSM lives.
# shellcheck disable=SC2119  # the arguments of the library's functions are optional
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

# On their own SLs from the start, or a freeze could catch the controller still adjusting to the move.
dumbbell_up '{lanes: 4}' 1 2 3
start_opensm
start_daemon
in_sync
shares_settle 57 29 14
sls=$(assigned_sls)
# The attributes are SLtoVLMappingTable and VLArbitrationTable.
lane_sets() { mad_count '.class != "cc" and .method == "set" and (.attribute == 23 or .attribute == 24)'; }

echo "A heavy sweep does not write the daemon's tables again"
quiet_port=$(tables "$(lid_of r20)" 1)
wait_for "the plugin's copy" test -s "$OSM_CACHE_DIR/ibshare-tables"
kill -STOP "$daemon"
lab reset-mads
before=$(sweeps)
kill -HUP "$opensm"
wait_for "a sweep" swept_since "$before"
shares_settle 57 29 14
(($(lane_sets) == 0)) || fail "OpenSM wrote $(lane_sets) tables"

echo "Frozen, the daemon holds up neither OpenSM nor a client; thawed, it repairs what another tool overwrote"
IBSHARE_TIMEOUT=300ms exits 3 'no answer within' ibshare status
lab unlink sw-r/30
wait_for "OpenSM to sweep" swept_since $((before + 1))
lab relink sw-r/30
write_policy other.yaml 1 1 6
IBSHARE_RUN_DIR=$scratch/other background other.log ibsim-run ibshared --policy other.yaml --state-dir other --no-plugin
shares_settle 12.5 12.5 75
crash $!
kill -CONT "$daemon"
in_sync '.writer.drift > 0 and .fabric.host_ports == 65'
shares_settle 57 29 14

echo "A cap from stock ibccconfig is found by read-back and counted"
drift=$(jq .writer.drift status.log)
sim ibccconfig CACongestionSetting "$(lid_of r20)" 1 0xffff 100 1 0 9 >/dev/null
uncapped() { [[ $(sim ibccquery CACongestionSetting "$(lid_of r20)" | field CCTI_Min) == 0 ]]; }
wait_for "the repair" uncapped
in_sync ".writer.drift > $drift"

echo "kill -9 in the middle of an apply"
write_policy next.yaml 1 2 4
echo '  spare: {members: ["l[13-32]", "r[13-32]"]}' >>next.yaml
lab latency 50ms
lab reset-mads
ibshare apply next.yaml >/dev/null
some_written() { (($(lane_sets) > 20)); }
wait_for "the first Sets" some_written
expect '.generation == 2 and .state != "in-sync"' # degraded, if that latency runs into timeouts
crash "$daemon"
lab latency 0ms
rates_settle "traffic" 'all(.[]; . > 5) and add > 90'
start_daemon
in_sync '.generation == 2'
shares_settle 14 29 57
exits 0 'generation 3' ibshare rollback --wait
[[ $(assigned_sls) == "$sls" ]] || fail "the SLs moved from $sls to $(assigned_sls)"
[[ $(tables "$(lid_of r20)" 1) == "$quiet_port" ]] || fail "the rollback left other tables"

echo "OpenSM restarts"
stop "$opensm"
await '.state == "waiting"'
start_opensm
in_sync '.generation == 3'
shares_settle 57 29 14

echo "The trunk bounces"
bounce() {
  local before
  before=$(sweeps)
  lab unlink sw-l/39
  wait_for "OpenSM to sweep" swept_since "$before"
  "$@"
  lab relink sw-l/39
  shares_settle 57 29 14
}
bounce in_sync '.fabric.switches == 1'
in_sync '.fabric.switches == 2'

echo "With the daemon dead, the trunk bounces, and OpenSM crashes and restarts"
whole_copy() { (($(stat -c %s "$OSM_CACHE_DIR/ibshare-tables") > 24 * 130)); } # 24 bytes a port
wait_for "the plugin's copy to cover both switches" whole_copy
crash "$daemon"
bounce true
crash "$opensm"
lab reset-mads
# Without periodic sweeps, one of which would take the dead switch below out of the subnet.
start_opensm 'sweep_interval 0'
wait_for "the subnet" subnet_up
(($(lane_sets) > 0)) || fail "OpenSM wrote no table"
shares_settle 57 29 14
[[ $(tables "$(lid_of r20)" 1) == "$quiet_port" ]] || fail "OpenSM wrote tables of its own"
start_daemon
in_sync

echo "A dead switch holds up only itself"
write_policy next.yaml 1 2 4
lab dead sw-r
exits 1 'sw-r/[0-9]+: no reply' ibshare apply next.yaml --wait --timeout 3s
expect '.state == "degraded" and finding("ports-unconfirmed")'
shares_settle 14 29 57
lab alive sw-r
in_sync '.generation == 4'

echo "One MAD in five is lost"
lab loss 20%
exits 0 'Every port has confirmed' ibshare rollback --wait --timeout 60s
shares_settle 57 29 14
await '.writer.timeouts > 0 and (tenant("gold").gbps // 0) > 50'
lab loss 0%
in_sync
[[ $(assigned_sls) == "$sls" ]] || fail "the SLs moved from $sls to $(assigned_sls)"

stop "$daemon"
shares_settle 57 29 14
stop "$opensm"
