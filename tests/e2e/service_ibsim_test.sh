#!/usr/bin/env bash
# On stock ibsim, with no lab: OpenSM with the plugin and `ibshared --cc off` program the planned tables in either
# start order, and preflight stops the writer where it must.
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

exported=$(nm -D --defined-only "$build/lib/libibshare_osm.so" | cut -d' ' -f3)
[[ $exported == osm_event_plugin ]] || fail "the plugin exports $exported"

write_policy policy.yaml 4 2 1
ibshare plan --topology "$scenarios/dumbbell.topo" --policy policy.yaml --lanes 8 --json >plan.json
export SIM_HOST=H-0200000000000100 IBSHARE_RUN_DIR=$scratch/run OSM_CACHE_DIR=$scratch/opensm

# start_ibsim NAME [TOPOLOGY]
start_ibsim() {
  export IBSIM_SOCKNAME=ibshare-test-$$-$1
  rm -rf state opensm ibsim.log
  background ibsim.log stdbuf -oL ibsim -s -n "${2:-$scenarios/dumbbell.topo}"
  ibsim=$!
  wait_for ibsim grep -qs 'simulator ready' ibsim.log
}

# NODE_GUID LID PORT: both ends of the trunk, a host-facing port, and adapters inside and outside a tenant
samples=("0x0200000000000200 2 39" "0x0200000000000300 3 40" "0x0200000000000200 2 2" "0x0200000000000400 4 1"
  "0x0200000000004300 67 1")

as_planned() {
  local sample guid lid port planned
  for sample in "${samples[@]}"; do
    read -r guid lid port <<<"$sample"
    planned=$(jq -c ".ports[] | select(.node_guid == \"$guid\" and .port == $port) |
                     {vlarb_low, vlarb_high, sl2vl: ([.sl2vl[].lanes] | sort)}" plan.json)
    [[ -n $planned && $(tables "$lid" "$port") == "$planned" ]] || return 1
  done
}

echo "OpenSM first"
start_ibsim 1
start_opensm
wait_for "the subnet" subnet_up
! as_planned || fail "OpenSM's own tables pass for the plan"
pkeys=$(sim smpquery pkeys 4 1 && sim smpquery pkeys 2 0)
start_daemon --cc off
in_sync '.generation == 1 and .fabric.host_ports == 65 and .collector.sweeps >= 3 and .fabric.ports_with_cc == 0'
as_planned || fail "the tables are not as planned"
# ibsim takes congestion control MADs for SMPs that overwrite P_Key and SL2VL tables.
[[ $(sim smpquery pkeys 4 1 && sim smpquery pkeys 2 0) == "$pkeys" ]] || fail "a P_Key table has changed"
expect '.writer.drift == 0 and (tenant("silver") | .ports == 6 and .share_programmed == 0.25)'
exits 0 '^gold +1 +2 +4 .* 50.0% +50.0% ' ibshare status
(($(ibshare status | grep -c "gain by sending") == 1)) || fail "missing CC is not told once"
eval "$(ibshare env silver)"
[[ $NCCL_IB_SL == 2 && $UCX_IB_SL == 2 ]] || fail "env gave SL $NCCL_IB_SL"
exits 2 "did you mean 'silver'" ibshare env silvre
exits 1 'another ibshared is running' ibshared --policy policy.yaml --state-dir other --cc off
stop "$opensm"
stop "$daemon"
crash "$ibsim"
exits 3 'start ibshared' ibshare status

echo "The daemon first, on the sample configuration"
start_ibsim 2
start_daemon --cc off --config "$source_dir/config/ibshared.yaml"
await '.state == "waiting" and finding("no-plugin")'
exits 1 'does not know the subnet yet' ibshare apply "$source_dir/config/policy.yaml"

echo "Preflight refuses to write, and names the fix"
printf 'IBSH\2\0\0\0\0\0\0\0\0\0\0\0' | send_raw plugin.sock
await '.state == "degraded" and finding("plugin-version")'
refuses() {
  start_opensm "$1"
  await ".state == \"degraded\" and finding(\"$2\") and .collector.sweeps > $(jq .collector.sweeps status.log)"
  exits 1 "$3" ibshare apply policy.yaml --wait
  expect '.writer.sets == 0'
  stop "$opensm"
}
refuses 'qos FALSE' qos-off "set 'qos TRUE'"
refuses 'routing_engine lash' engine-owns-lanes 'lash chooses SLs'

echo "And writes once OpenSM is in order, here with a partition for a member"
echo 'Default=0x7fff: ALL=full; lab=0x0a: 0x0200000000004301=full, 0x0200000000004201=limited;' >partitions.conf
start_opensm
in_sync
as_planned || fail "the tables are not as planned"
exits 0 'has SL 4 and 2 ports' ibshare tenant add lab --members pkey:0x0a --wait
exits 0 'Removed' ibshare tenant remove lab --wait
as_planned || fail "the tables did not return to the plan"

echo "The plugin keeps its tables away from an engine that owns the SLs"
stop "$daemon"
stop "$opensm"
start_opensm 'routing_engine dfsssp'
wait_for "the subnet" subnet_up
tables 2 39 | jq -e '.vlarb_high != []' >/dev/null || fail "the plugin overrode dfsssp's tables"
stop "$opensm"

echo "And from ports that come back with too few lanes for them"
start_opensm 'max_op_vls 2'
wait_for "the subnet" subnet_up
stop "$opensm"
start_opensm 'max_op_vls 2'
wait_for "the subnet" subnet_up
tables 2 39 | jq -e '.vlarb_high != []' >/dev/null || fail "the plugin let OpenSM fold its lanes together"
stop "$opensm"
crash "$ibsim"

echo "Guarantees are admitted against the speeds that the plugin reports: FDR10 on the left, FDR on the right"
# OpenSM asks for the vendor's FDR10 attribute only of devices that it knows to have it.
sed -E 's/^devid=.*/devid=0xc738/; /"r[0-9]+ mlx|^\[1\]\(.*"sw-r"/s/4xEDR/4xFDR/; s/4xEDR/4xFDR10/' \
  "$scenarios/dumbbell.topo" >mixed.topo
start_ibsim 3 mixed.topo
start_opensm
start_daemon --cc off
in_sync
exits 1 ' of 40 Gb/s' ibshare tenant add hog --members l20,l21 --min 900Gb/s
exits 1 ' of 54.55 Gb/s' ibshare tenant add hog --members r20,r21 --min 900Gb/s
stop "$daemon"
stop "$opensm"
