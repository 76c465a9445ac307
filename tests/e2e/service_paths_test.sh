#!/usr/bin/env bash
# Path records from the real subnet administrator carry the tenants' SLs, with the plugin and through a
# qos-policy.conf, and the site's own SLs, rules and lanes stay.
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

cat >policy.yaml <<'YAML'
version: 1
reserved_sls: [8]
tenants:
  storage: {min: 40%, members: ["r01", "r02"], serves: ["l[01-10]"]}
  physics: {weight: 4, members: ["l[01-08]", "r[03-08]", "sm"]}
YAML
cat >scenario.yaml <<YAML
topology: $scenarios/dumbbell.topo
hardware: {lanes: 4, cc: false}
policy: policy.yaml
flows:
  - {tenant: storage, from: "l01",      to: "r01", sl: path}
  - {tenant: physics, from: "l[03-08]", to: "r[03-08]", sl: path}
YAML
site=('sm_sl 2' 'qos_sl2vl 0,0,0,0,0,0,0,0,3,0,0,0,0,0,0,0' 'qos_vlarb_low 0:192,3:64' 'qos_vlarb_high 3:16')
lab_up scenario.yaml --bare
guid_of() { printf '0x02000000%06x01' "$(lid_of "$1")"; }
echo "Default=0x7fff, ipoib: ALL=full; blue=0x0b, sl=1, defmember=full: $(guid_of l02), $(guid_of r02), SELF;" \
  >partitions.conf

path_sl() { sim saquery PR --slid "$(lid_of "$1")" --dlid "$(lid_of "$2")" "${@:3}" | sed -n 's/^\s*sl\.\.*0x//p'; }
# gives SL FROM TO [OPTION...]
gives() { [[ $(path_sl "${@:2}") == "$1" ]]; }
has_sl() { gives "$@" || fail "${*:2} has SL '$(path_sl "${@:2}")', not $1"; }

# The partition has SL 1 and the manager 2, so the tenants have 3 and 4.
paths_are_right() {
  has_sl 3 r01 l01
  has_sl 3 l01 r01 --pkey 0xffff
  has_sl 3 l10 r02
  has_sl 3 r01 r02
  has_sl 4 l01 r03
  has_sl 0 l09 l10
  has_sl 0 r01 r03
  has_sl 0 l01 sm
  has_sl 1 l02 r02
  has_sl 1 l02 r02 --pkey 0x800b
  has_sl 3 l02 r02 --pkey 0xffff
  has_sl 3 l01 r01 --sl 3
}
site_lane_is_kept() {
  tables "$(lid_of sw-l)" 39 | jq -e '.vlarb_high == [[3, 16]] and any(.vlarb_low[]; .[0] == 3) and
    all(.sl2vl[]; indices(3) == [8])' >/dev/null || fail "SL 8 has lost its lane"
}

echo "With the plugin"
start_opensm "${site[@]}"
start_daemon
in_sync 'tenant("storage").sl == 3 and tenant("physics").sl == 4'
paths_are_right
has_sl 0 l01 r01 --sl 0
has_sl 7 l01 r01 --sl 7
site_lane_is_kept
lab adopt-sls
# On SL 0 the write would be in physics' lane, and get a seventh.
rates_settle "storage's guarantee" '.storage >= 39 and .physics >= 39'
exits 0 'has SL 5' ibshare tenant add job --members l20,l21 --wait
wait_for "the job's SL" gives 5 l20 l21
eval "$(ibshare env job)"
[[ $UCC_TL_MLX5_QP_SL$PSM3_NIC_SL$MVP_DEFAULT_SERVICE_LEVEL == 555 ]] || fail "env lacks a library's variable"

sed 's/min: 40%/max_wait: 400ns/' policy.yaml >waits.yaml
exits 0 'which costs the others' ibshare apply waits.yaml --dry-run

echo "export has the daemon's SLs, and the site's rules"
printf 'qos-ulps\n default : 0\n ipoib : 0\n any, target-port-guid %s : 6\nend-qos-ulps\n' "$(guid_of r08)" \
  >site-rules.conf
echo 'qos_policy_file site-rules.conf' >site.conf
ibshare export --topology "$scenarios/dumbbell.topo" --policy policy.yaml --opensm-conf site.conf --output out --json |
  jq -e '[.tenants[].sl] == [0, 3, 4]' >/dev/null || fail "export renumbered the tenants"
head -n 5 out/qos-policy.conf | cmp - site-rules.conf || fail "export dropped the site's rules"

echo "With the daemon stopped, and after OpenSM restarts"
stop "$daemon"
stop "$opensm"
start_opensm "${site[@]}"
wait_for "the subnet" subnet_up
paths_are_right
stop "$opensm"

echo "Without the plugin"
rm -r state
# ibsim does not keep the SL that ports are given for the manager, so a partition takes its place.
echo 'red=0x0c, sl=2: SELF;' >>partitions.conf
reread() {
  local before
  before=$(sweeps)
  kill -HUP "$opensm"
  wait_for "a sweep" swept_since "$before"
}
printf '%s\n' 'qos_policy_file: qos-policy.conf' 'partitions_file: partitions.conf' 'period: 100ms' >ibshared.yaml
start_opensm "${site[@]}" 'event_plugin_name (null)'
wait_for "the subnet" subnet_up
start_daemon --no-plugin --config ibshared.yaml
in_sync 'tenant("storage").sl == 3 and tenant("physics").sl == 4'
reread
wait_for "storage's SL" gives 3 r01 l01
paths_are_right
site_lane_is_kept

echo "A broken edit is reported and left alone, and the site's rules come first"
echo 'qos-ulps' >>qos-policy.conf
await 'finding("qos-policy-file")'
tail -n +2 site-rules.conf >>qos-policy.conf
exits 0 'has SL 5' ibshare tenant add job --members l20,l21 --wait
in_sync
stop "$daemon"
reread
wait_for "the job's SL" gives 5 l20 l21
has_sl 6 l01 r08
has_sl 3 l01 r01 --pkey 0xffff
has_sl 0 l01 sm --pkey 0xffff
stop "$opensm"
