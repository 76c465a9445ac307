#!/usr/bin/env bash
# On one lane, congestion control alone holds weights and a guarantee, steered by the plugin's counters.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"
lab_duty=40
# Here the loop alone holds the shares, so it is watched for longer.
holding=5

# status_shows CONDITION: on the daemon's own measurements, by tenant
status_shows() { ibshare status --json | jq -e ".tenants | map({(.name): .gbps}) | add | $1" >/dev/null; }

echo "Weights"
lab_up "$scenarios/weights-cc.yaml"
rates_settle "4:2:1" \
  '(.gold | within(54.3; 60)) and (.silver | within(27.1; 30)) and (.bronze | within(13.5; 15)) and add > 95'
wait_for "status to agree" status_shows '.gold > 54 and .gold < 60 and .bronze > 13 and .bronze < 15.5'
lab_down

echo "A guarantee is lent out while idle, and comes back"
sed -e "s|^topology: |&$scenarios/|" -e 's/, start: 300ms, stop: 600ms//' "$scenarios/guarantee-cc.yaml" >scenario.yaml
lab_up scenario.yaml
lab pause storage
lent='(.training | within(76; 83)) and (.batch | within(17.5; 22)) and add > 95'
rates_settle "80:20" "$lent"
lab resume storage
rates_settle "40:48:12" \
  '(.storage | within(39.6; 45)) and (.training | within(43.5; 50)) and (.batch | within(10.4; 13)) and add > 95'
lab pause storage
rates_settle "80:20 again" "$lent"
