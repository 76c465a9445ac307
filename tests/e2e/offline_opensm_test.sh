#!/usr/bin/env bash
# Stock ibsim loads a generated tree, and stock OpenSM the exported QoS files and chosen forwarding tables.
# What the stock tools then print goes back into our readers.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

# The generator numbers hosts' LIDs and GUIDs from 1.
port_guid() { printf '0x02000000%06x01' "$1"; }

ibshare fat-tree --levels 3 --radix 6 --taper 2:1 --hosts 24 --output tree.topo >/dev/null
cat >policy.yaml <<'END'
version: 1
tenants:
  all: {weight: 4, members: ["node[001-004]", node024]}
  storage: {min: 25%, sl: 9, members: ["node[005-008]", node024]}
  account:
    members: "node[009-016]"
    tenants:
      job: {members: "node[009-010]"}
  blue: {members: "pkey:0x0a"}
END
printf 'Default=0x7fff : ALL=full;\nblue=0x0a : %s=full, %s=full, %s=full;\n' \
  "$(port_guid 1)" "$(port_guid 2)" "$(port_guid 20)" >partitions.conf
printf 'qos FALSE\nsm_priority 3\nqos_swe_vlarb_low 0:1\n' >opensm.conf
sha256sum partitions.conf opensm.conf >sums
ibshare export --topology tree.topo --policy policy.yaml --partitions partitions.conf --opensm-conf opensm.conf \
  --output qos --json >export.json
sha256sum --quiet -c sums || fail "export changed the operator's own files"
grep -qx 'sm_priority 3' qos/opensm.conf || fail "export dropped an option"

for i in {1..24}; do printf 'node%03d node%03d\n' "$i" $(((i * 7 + 3) % 24 + 1)); done >job.pairs
ibshare routes --topology tree.topo --pairs job.pairs --objective pack --lfts job.lfts --count --json >routes.json

export IBSIM_SOCKNAME=ibshare-offline-$$ OSM_CACHE_DIR=$scratch OSM_TMP_DIR=$scratch SIM_HOST=H-0200000000001800
mkfifo console
ibsim -s tree.topo <>console >ibsim.log 2>&1 &
started+=($!)
wait_for "ibsim" grep -q "$IBSIM_SOCKNAME:ctl" /proc/net/unix
background opensm-output.log ibsim-run opensm -F qos/opensm.conf -P partitions.conf -R file,no_fallback -U job.lfts \
  -d2 -D 0x43 --dump_files_dir "$scratch" -f "$scratch/opensm.log"
wait_for "the subnet" grep -qs 'SUBNET UP' opensm.log
grep -q 'file tables configured on all switches' opensm.log || fail "OpenSM did not use the forwarding tables"
! grep -iE 'ERR |error|warning|invalid' opensm.log opensm-output.log || fail "OpenSM complained"

echo "Path records carry each tenant's SL"
# has_sl TENANT SOURCE DESTINATION [OPTION...]
has_sl() {
  local wanted found
  wanted=$(jq -e --arg name "$1" '.tenants[] | select(.name == $name).sl' export.json)
  found=$(sim saquery PR --slid "$2" --dlid "$3" "${@:4}" | sed -n 's/^\s*sl\.\.*//p' | sort -u)
  [[ -n $found && $((found)) == "$wanted" ]] || fail "$2 to $3 has SL '$found', not $wanted of $1"
}
has_sl all 1 4
has_sl all 24 3
has_sl storage 24 5
has_sl account 9 16
has_sl account/job 10 9
has_sl blue 1 20
has_sl default 1 5
has_sl default 21 22
has_sl all 1 2
SIM_HOST=H-0200000000000100 has_sl blue 1 2 --pkey 0x800a

echo "A live port, smpquery's output and the options give the same analysis"
leaf=25
ibshare analyze --opensm-conf qos/opensm.conf --json | jq -c .lanes >expected.json
jq -e --slurpfile export export.json '$export[0].tenants[] as $tenant | select($tenant.name == "storage") |
  .[] | select(.sls | index($tenant.sl)) | .share >= 0.25 and (.share - $tenant.share_programmed | fabs) < 1e-9' \
  expected.json >/dev/null || fail "the exported table does not give what export said"
sim ibshare analyze --lid $leaf --port 5 --json | jq -c .lanes | cmp - expected.json || fail "a switch port differs"
sim ibshare analyze --lid 3 --json | jq -c .lanes | cmp - expected.json || fail "an adapter differs"
for query in vlarb sl2vl portinfo; do sim smpquery $query $leaf 5; done |
  ibshare analyze --smpquery - --json | jq -c .lanes | cmp - expected.json || fail "smpquery's output differs"

echo "probe works on stock ibsim, and its file stands in for guesses"
sim ibshare probe --json >probe.json
jq -e '.manager.master and .ports_unanswered == 0 and (.adaptive_routing | not) and
  ([.groups[] | select(.type == "adapter").ports] | add) == 24 and all(.groups[]; (.cc or .rate_limiters) | not)' \
  probe.json >/dev/null || fail "probe found $(cat probe.json)"
lanes=$(sim smpquery portinfo 3 1 | field OperVLs)
ibshare check policy.yaml --topology tree.topo --partitions partitions.conf --probe probe.json --json |
  jq -e ".assumed.lanes == ${lanes#VL0-} + 1 and .sources.lanes == \"probe.json\"" >/dev/null || fail "not $lanes"

echo "ibtracert follows the chosen routes"
while read -r source destination chosen; do
  followed=$(sim ibtracert "$source" "$destination" | sed -n 's/^\[\([0-9]*\)\] -> .*/\1/p' | paste -sd,)
  [[ $followed == "$chosen" ]] || fail "$source to $destination leaves by ports $followed, not $chosen"
done < <(jq -r '.routes[] | "\(.source[4:7] | tonumber) \(.destination[4:7] | tonumber) \(.taken | map(split("/")[-1]) | join(","))"' routes.json)

echo "Each kind of dump gives the same score"
sim dump_fts >fts.txt
figures='[.links_used, .links_total, .max_link_load, .mean_path_links]'
for dump in 'ibnetdiscover -'{f,g,p} iblinkinfo 'iblinkinfo -l' 'cat opensm-subnet.lst'; do
  # shellcheck disable=SC2086
  sim $dump >discovered.topo
  for tables in fts.txt opensm-lfts.dump opensm.fdbs; do
    ibshare routes --topology discovered.topo --pairs job.pairs --routes $tables --json | jq "$figures" |
      cmp - <(jq "$figures" routes.json) || fail "$dump with $tables scores differently"
  done
done
