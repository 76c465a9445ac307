#!/usr/bin/env bash
# The Slurm scripts against the live lab, with the bare environment that Slurm gives them.
# shellcheck source=tests/e2e/lib.sh
source "$(dirname "$0")/lib.sh"

cat >idle.yaml <<EOF
topology: $scenarios/dumbbell.topo
hardware: {lanes: 4, cc: true}
policy: {version: 1, tenants: {chemistry: {weight: 5, tenants: {store: {members: [r20]}}}}}
flows: [{tenant: chemistry/store, from: l20, to: r20, rate: 1 Gb/s}]
EOF
lab_up idle.yaml
cp -r "$source_dir/integrations/slurm" .
cat >slurm/slurm.conf <<EOF
command=($build/bin/ibshare)
export IBSHARE_RUN_DIR=$IBSHARE_RUN_DIR
spool=$scratch/spool log_file=$scratch/slurm.log timeout=60s
account_weight=([physics]=4 [chemistry]=9)
qos_weight=([high]=3)
EOF

# slurm SCRIPT JOB [ACCOUNT NODES QOS]
slurm() {
  env -i SLURM_JOB_ID="$2" SLURM_JOB_ACCOUNT="${3:-}" SLURM_JOB_NODELIST="${4:-}" SLURM_JOB_QOS="${5:-}" \
    "$scratch/slurm/$1" || fail "$1 would have failed job $2"
}

# expect_added NAME:WEIGHT:PORTS...
expect_added() {
  local found
  found=$(ibshare status --json | jq -r '[.tenants[] | select(.added) | "\(.name):\(.weight + 0):\(.ports)"] | join(" ")')
  [[ $found == "$*" ]] || fail "added tenants are '$found', not '$*'"
}

echo "Jobs nest in their account, weighted by QOS, and their tasks get the SL"
slurm prolog 1 physics 'l[01-02],r01' high
slurm prolog 2 physics 'l03,r03' normal
expect_added physics:4:5 physics/job-1:3:3 physics/job-2:1:2
sl=$(ibshare env physics/job-1 --json | jq .sl)
slurm task-prolog 1 | grep -x "export NCCL_IB_SL=$sl" || fail "the task did not get SL $sl"
[[ -z $(slurm task-prolog 99) ]] || fail "an unknown job got an SL"
ibshare metrics >metrics.txt
grep -q 'tenant="physics"' metrics.txt || fail "the account has no metrics"
! grep -q job- metrics.txt || fail "jobs have series of their own"

echo "A requeued job moves, and an account goes with its last job"
slurm prolog 1 physics l09 high
slurm epilog 2
expect_added physics:4:1 physics/job-1:3:1
slurm epilog 1
expect_added

echo "An account in the policy keeps its weight, and stays"
slurm prolog 3 chemistry l04
expect_added chemistry/job-3:1:1
slurm epilog 3
ibshare status --json | jq -e '.tenants[] | select(.name == "chemistry") | .weight == 5' >/dev/null || fail "chemistry changed"

echo "Accounts whose names come out alike stay apart"
accounts=(化学 物理 'a b' 'a+b')
for i in 0 1 2 3; do slurm prolog "2$i" "${accounts[i]}" "l0$((i + 1))"; done
ibshare status --json | jq -e '[.tenants[] | select(.added and (.name | contains("/") | not))] | length == 4' >/dev/null ||
  fail "accounts were merged"
for i in 0 1 2 3; do slurm epilog "2$i"; done
expect_added

echo "Odd names and bad node lists fail no job"
# shellcheck disable=SC2016
slurm prolog 4 '../$(touch x) "<b>' l05 '$(touch x)]'
expect_added '_.___touch_x____b_:1:1' '_.___touch_x____b_/job-4:1:1'
[[ ! -e x ]] || fail "a name ran as a command"
slurm prolog 5 physics 'l[01-'
[[ -z $(slurm task-prolog 5) ]] || fail "a refused job got an SL"
grep -q job-5 slurm.log || fail "the refusal was not logged"
slurm epilog 5

echo "A daemon that is down fails no job, and is caught up with afterwards"
lab stop ibshared
slurm epilog 4
slurm prolog 6 physics l06
[[ -z $(slurm task-prolog 6) ]] || fail "a job without a tenant got an SL"
lab start ibshared
slurm epilog 6
expect_added
[[ -z $(ls spool) ]] || fail "the spool still holds $(ls spool)"
