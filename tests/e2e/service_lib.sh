# shellcheck shell=bash
# shellcheck disable=SC2034  # $daemon and $opensm are for the tests
# For the tests that start OpenSM and ibshared themselves. Source it in place of lib.sh.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

export LD_LIBRARY_PATH=$build/lib
daemon=
opensm=

# write_policy FILE GOLD SILVER BRONZE: the dumbbell's three tenants with these weights
write_policy() {
  cat >"$1" <<YAML
version: 1
tenants:
  gold:   {weight: $2, members: ["l01", "r01"]}
  silver: {weight: $3, members: ["l[02-04]", "r[02-04]"]}
  bronze: {weight: $4, members: ["l[05-12]", "r[05-12]"]}
YAML
}

# dumbbell_up HARDWARE [SL SL SL]: a bare lab where the three tenants are busy. On SL 0 and unmanaged, they get
# 8, 25 and 67 Gb/s.
dumbbell_up() {
  write_policy policy.yaml 4 2 1
  cat >scenario.yaml <<YAML
topology: $scenarios/dumbbell.topo
hardware: $1
policy: policy.yaml
flows:
  - {tenant: gold,   from: "l01",      to: "r01"${2:+, sl: $2}}
  - {tenant: silver, from: "l[02-04]", to: "r[02-04]"${3:+, sl: $3}}
  - {tenant: bronze, from: "l[05-12]", to: "r[05-12]"${4:+, sl: $4}}
YAML
  lab_up scenario.yaml --bare
}

# shares_settle GOLD SILVER BRONZE: in Gb/s, within 4
shares_settle() {
  rates_settle "$1, $2 and $3 Gb/s" \
    "(.gold | within($1 - 4; $1 + 4)) and (.silver | within($2 - 4; $2 + 4)) and
     (.bronze | within($3 - 4; $3 + 4))"
}

# start_opensm [OPTION_LINE...]: as $SIM_HOST, with its files in $OSM_CACHE_DIR; its id is then in $opensm
start_opensm() {
  mkdir -p "$OSM_CACHE_DIR"
  rm -f "$OSM_CACHE_DIR/opensm.log"
  {
    cat "$source_dir/config/opensm.conf"
    printf '%s\n' "log_file $OSM_CACHE_DIR/opensm.log" "dump_files_dir $OSM_CACHE_DIR" "force_log_flush TRUE" \
      "partition_config_file $scratch/partitions.conf" "qos_policy_file $scratch/qos-policy.conf" \
      "max_wire_smps 32" "max_wire_smps2 32" "$@"
  } >"$OSM_CACHE_DIR/opensm.conf"
  background opensm-console.log ibsim-run opensm -F "$OSM_CACHE_DIR/opensm.conf"
  opensm=$!
}

sweeps() { grep -sc 'tables configured on all switches' "$OSM_CACHE_DIR/opensm.log" || true; }
swept_since() { (($(sweeps) > $1)); }
subnet_up() { grep -sq 'SUBNET UP' "$OSM_CACHE_DIR/opensm.log"; }

# start_daemon [FLAG...]: on policy.yaml and state/; its id is then in $daemon
start_daemon() {
  background "$(basename "$IBSHARE_RUN_DIR")-ibshared.log" \
    ibsim-run ibshared --policy "$scratch/policy.yaml" --state-dir "$scratch/state" "$@"
  daemon=$!
}

# stop PID: it must have been alive, and must end cleanly
stop() {
  kill -TERM "$1" || fail "process $1 had already ended"
  wait "$1" || fail "process $1 ended with status $?"
}

crash() {
  kill -KILL "$1" || fail "process $1 had already ended"
  wait "$1" 2>/dev/null || true
}

# status_is CONDITION: of `ibshare status --json`; finding(ID) and tenant(NAME) help
status_is() {
  ibshare status --json >"$scratch/status.log" 2>&1 &&
    jq -e "def finding(id): any(.findings[]; .id == id); def tenant(name): .tenants[] | select(.name == name);
           $1" "$scratch/status.log" >/dev/null
}
await() { wait_for "$1" status_is "$1"; }
expect() { status_is "$1" || fail "not $1"; }
in_sync() { await ".state == \"in-sync\" and (${1:-true})"; }
assigned_sls() { ibshare status --json | jq -c '.tenants | map({(.name): .sl}) | add'; }

# exits CODE PATTERN COMMAND...: with that status, and that pattern in its output
exits() {
  local status=0
  "${@:3}" >"$scratch/output" 2>&1 || status=$?
  ((status == $1)) || fail "${*:3} gave $status, not $1: $(<"$scratch/output")"
  grep -qE -- "$2" "$scratch/output" || fail "${*:3} did not say '$2': $(<"$scratch/output")"
}

# tables LID PORT: as stock smpquery reads them, in the shape of `ibshare plan --json`
tables() {
  { sim smpquery vlarb "$1" "$2" && sim smpquery sl2vl "$1" "$2"; } | jq -Rnc '
    def number: if startswith("0x") then .[2:] | ascii_downcase | explode |
        reduce .[] as $c (0; . * 16 + if $c > 96 then $c - 87 else $c - 48 end) else tonumber end;
    def cells: split("|")[1:-1] | map(gsub(" "; "") | number);
    def entries: transpose | map(select(.[1] > 0));
    [inputs] as $lines | [$lines[] | select(test("^(VL|WEIGHT)")) | cells] as $rows |
    {vlarb_low: ($rows[0:2] | entries), vlarb_high: ($rows[2:4] | entries),
     sl2vl: ([$lines[] | select(startswith("ports:")) | cells] | unique)}'
}

# page_block PAGE LANGUAGE N: the Nth block of code in that language in docs/PAGE.md
page_block() {
  awk -v language="$2" -v wanted="$3" '$1 == "```" { on = 0 } on { print substr($0, indent) }
    $1 == "```" language { on = ++n == wanted; indent = index($0, "`") }' "$source_dir/docs/$1.md"
}

# send_raw SOCKET: standard input to it, and its answer to standard output. The daemon may hang up early.
send_raw() {
  socat -t 5 - "UNIX-CONNECT:$IBSHARE_RUN_DIR/$1" 2>>"$scratch/tools.log" || true
  cat >/dev/null
}
