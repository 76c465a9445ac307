#!/usr/bin/env bash
# Two subnet managers, each with its daemon; then a keyed subnet whose manager has no plugin.
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

dumbbell_up '{lanes: 4}'
first_host=$SIM_HOST
on_first() { export SIM_HOST=$first_host IBSHARE_RUN_DIR=$lab_dir/run OSM_CACHE_DIR=$scratch/first-opensm; }
on_second() { export SIM_HOST="l32 mlx5_0" IBSHARE_RUN_DIR=$scratch/second OSM_CACHE_DIR=$scratch/second-opensm; }
quick=('sminfo_polling_timeout 500' 'polling_retry_number 4')

on_first
start_opensm 'sm_priority 10' "${quick[@]}"
first_opensm=$opensm
start_daemon
first_daemon=$daemon
in_sync
lab adopt-sls

echo "The daemon beside the standby writes nothing, and the master's warns of moving SLs"
on_second
echo 'shared_state: true' >shared.yaml
start_opensm 'sm_priority 5' "${quick[@]}"
second_opensm=$opensm
start_daemon --config shared.yaml
second_daemon=$daemon
await '.state == "standby"'
exits 1 'on standby' ibshare rollback
on_first
in_sync 'finding("failover-moves-sls")'
# In another order, so that a daemon that started afresh would give out other SLs.
write_policy next.yaml 1 2 4
{ head -n 2 next.yaml && echo '  aaa: {members: l20}' && tail -n 3 next.yaml | tac; } >reordered.yaml
exits 0 confirmed ibshare apply reordered.yaml --wait
exits 0 confirmed ibshare tenant add job --members l21 --wait
sls=$(assigned_sls)
on_second
expect '.writer.mads == 0'

echo "Failover: the same generation, tenants and SLs"
crash "$first_opensm"
in_sync '.generation == 2 and (finding("failover-moves-sls") | not)'
[[ $(assigned_sls) == "$sls" ]] || fail "the SLs moved from $sls to $(assigned_sls)"
shares_settle 14 29 57
exits 0 'generation 3' ibshare rollback --wait
sls=$(assigned_sls)

echo "Handback: the first daemon takes up what the second has stored"
on_first
start_opensm 'sm_priority 10' "${quick[@]}"
in_sync '.generation == 3'
[[ $(assigned_sls) == "$sls" ]] || fail "the SLs moved from $sls to $(assigned_sls)"
shares_settle 57 29 14
on_second
await '.state == "standby" and (.writing | not)'

echo "A second daemon on the same state directory does not write"
on_first
IBSHARE_RUN_DIR=$scratch/third
start_daemon --no-plugin
await '.state == "degraded" and finding("state-locked") and .writer.sets == 0'
for pid in "$daemon" "$second_daemon" "$second_opensm"; do stop "$pid"; done

echo "Of two OpenSMs on one socket the daemon follows the master, whichever came first"
on_first
first_opensm=$opensm
first_guid=$(ibshare status --json | jq .manager.port_guid)
SIM_HOST="l31 mlx5_0" OSM_CACHE_DIR=$scratch/third-opensm start_opensm 'sm_priority 15' "${quick[@]}"
in_sync ".manager.port_guid != $first_guid"
exits 0 confirmed ibshare rollback --wait
wait_for "the standby's tables" cmp -s "$scratch"/{first,third}-opensm/ibshare-tables
stop "$opensm"
in_sync ".manager.port_guid == $first_guid"
for pid in "$first_daemon" "$first_opensm"; do stop "$pid"; done
lab_down

echo "With an M_Key and a CC_Key, and no plugin in the manager"
m_key=0x5ec2e7a11ce5
cc_key=0x5ec2e7b0bb1e
rm -r state
dumbbell_up "{lanes: 4, m_key: $m_key, cc_key: $cc_key}"
no_plugin=('event_plugin_name (null)' "m_key $m_key")
start_opensm "${no_plugin[@]}"
wait_for "the subnet" subnet_up
echo 0x1 | tee m_key >cc_key
printf '%s\n' 'keys: {m_key_file: m_key, cc_key_file: cc_key}' 'log_level: debug' \
  'mads: {timeout: 100ms, retries: 1}' >keyed.yaml
start_daemon --no-plugin --config keyed.yaml
await '.state == "degraded" and any(.findings[]; .remedy | test("key files"))'
echo $m_key >m_key
echo $cc_key >cc_key
kill -HUP "$daemon"
in_sync '.fabric.ports_with_cc >= 130'
lab adopt-sls
shares_settle 57 29 14
await '(tenant("gold").gbps // 0) > 50'

lab unlink sw-r/30
in_sync '.fabric.host_ports == 64'
stop "$daemon"

echo "With OpenSM's guid2mkey and the plugin"
stop "$opensm"
start_opensm "m_key $m_key"
wait_for "the keys" grep -qs "${m_key#0x}" "$OSM_CACHE_DIR/guid2mkey"
echo "keys: {guid2mkey_file: $OSM_CACHE_DIR/guid2mkey, cc_key_file: cc_key}" >keyed.yaml
start_daemon --config keyed.yaml
in_sync
exits 0 confirmed ibshare apply next.yaml --wait
shares_settle 14 29 57

{ ibshare status && ibshare status --json && ibshare history --json; } >shown
! grep -rilE "${m_key#0x}|${cc_key#0x}|$((m_key))|$((cc_key))" shown run-ibshared.log state || fail "a key has leaked"
stop "$daemon"
stop "$opensm"
