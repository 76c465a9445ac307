#!/usr/bin/env bash
# The alert rules, and a real Prometheus on loopback that scrapes the live lab.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"
monitoring=$source_dir/monitoring

promtool check config "$monitoring/prometheus.yaml"
promtool test rules "$monitoring/alerts_test.yaml"

listening() { ss -Hltnp | awk -v owner="pid=$1," 'index($0, owner) { print $4 }'; }
listens() { [[ -n $(listening "$1") ]]; }

echo "There is no endpoint unless one is configured, and it is on loopback"
lab_up "$scenarios/weights-lanes.yaml"
! listens "$(<"$lab_dir/ibshared.pid")" || fail "ibshared listens by default"
lab stop ibshared
port=$(free_port)
echo "metrics: {port: $port, max_tenants: 3}" >ibshared.yaml
background ibshared.log ibsim-run ibshared --policy "$lab_dir/policy.yaml" --state-dir "$lab_dir/state" --config ibshared.yaml
daemon=$!
wait_for "the endpoint" listens "$daemon"
[[ $(listening "$daemon") == "127.0.0.1:$port" ]] || fail "ibshared listens on $(listening "$daemon")"

echo "A port that is taken, or a bad address, is refused"
refused() {
  ! IBSHARE_RUN_DIR=$scratch/second timeout 60 ibshared --policy "$lab_dir/policy.yaml" --state-dir second --config "$1" 2>second.log &&
    grep -q "$2" second.log
}
refused ibshared.yaml "cannot serve metrics at 127.0.0.1:$port" || fail "a taken port gave no clear error"
echo "metrics: {port: $port, address: here}" >bad.yaml
refused bad.yaml "bad.yaml:1: .*not an IP address" || fail "a bad address gave no clear error"

echo "Prometheus sees the shares"
cp "$monitoring/alerts.yaml" .
sed "s/9683/$port/; s/15s/1s/" "$monitoring/prometheus.yaml" >prometheus.yaml
background prometheus.log prometheus --config.file prometheus.yaml --storage.tsdb.path tsdb --web.listen-address 127.0.0.1:0
prometheus=$!
wait_for Prometheus listens "$prometheus"
query() { promtool query instant -o json "http://$(listening "$prometheus")" "$1" 2>>query.log; }
holds() { query "$1" | jq -e 'length > 0' >/dev/null; }
wait_for "gold's rate" holds 'ibshare_tenant_transmit_bytes_per_second{tenant="gold"} * 8 / 1e9 > 54 < 60'
wait_for "the trunk" holds 'ibshare_hot_link_utilization_ratio{link="sw-l/39"} > 0.9'
holds 'count(ibshare_tenant_info) == 3 and on () ibshare_unexported_tenants == 1' || fail "max_tenants does not hold"
ibshare metrics >metrics.txt
promtool check metrics <metrics.txt
ibshare metrics --json | jq -e 'any(.metrics[]; .name == "ibshare_tenants" and .value == 4)' >/dev/null || fail "bad JSON"

echo "The rules, the dashboard and the manual name metrics that exist, and the manual names them all"
while read -r name; do
  grep -q "^# TYPE $name " metrics.txt || fail "there is no metric $name"
done < <(grep -oh 'ibshare_[a-z_]\+' "$monitoring"/* "$source_dir/docs/monitoring.md" | sort -u)
while read -r name; do
  grep -qw "$name" "$source_dir/docs/monitoring.md" || fail "$name is not documented"
done < <(awk '$2 == "TYPE" { print $3 }' metrics.txt)

echo "Each of the dashboard's queries has series, with the labels that its legend names"
dashboard() {
  jq -r --arg instance "127.0.0.1:$port" "$1"' | gsub("\\$instance"; $instance) | gsub("\\$tenant"; ".*") |
    gsub("\\$__rate_interval"; "1m")' "$monitoring/grafana-dashboard.json"
}
labelled() {
  query "$1" | jq -e --arg legend "$2" '[$legend | scan("{{(\\w+)}}")[]] as $labels |
    length > 0 and all($labels - (.metric | keys) == [])' >/dev/null
}
while IFS=$'\t' read -r expression legend; do
  query "$expression" >/dev/null || fail "Prometheus refuses $expression"
  # Without the filters that hide a tenant whose state is healthy, or whose rate is known.
  expression=${expression% unless *}
  patience=20 wait_for "$expression" labelled "${expression% [=>]*}" "$legend"
done < <(dashboard '.panels[].targets[] | "\(.expr)\t\(.legendFormat)"'
  dashboard '.templating.list[].query | sub("label_values\\((?<series>.*), (?<name>.*)\\)"; "\(.series)\t{{\(.name)}}") |
    select(contains("\t"))')

kill "$daemon"
wait "$daemon" || fail "ibshared did not stop cleanly while being scraped"
