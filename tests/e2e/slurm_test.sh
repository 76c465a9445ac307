#!/usr/bin/env bash
# The Slurm scripts against the live lab, with the bare environment that Slurm gives them.
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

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
squeue=(sh -c 'cat $scratch/queue')
EOF

# slurm SCRIPT JOB [ACCOUNT NODES QOS VARIABLE=VALUE...]
slurm() {
  env -i SLURM_JOB_ID="$2" SLURM_JOB_ACCOUNT="${3:-}" SLURM_JOB_NODELIST="${4:-}" SLURM_JOB_QOS="${5:-}" "${@:6}" \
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
grep -q 'job-3: squeue does not list it' slurm.log || fail "a QOS that squeue did not give was not logged"

echo "A heterogeneous job is one tenant, and squeue gives the QOS and the nodes that an older Slurm does not"
printf '%s\n' '11|r[01-02]|normal' '10|l01|high' >queue
slurm prolog 10 physics l01 '' SLURM_HET_JOB_{ID=10,OFFSET=0,NODELIST='l01,r'}
slurm prolog 11 physics 'r[01-02]' '' SLURM_HET_JOB_{ID=10,OFFSET=1}
slurm epilog 11 physics 'r[01-02]' '' SLURM_HET_JOB_{ID=10,OFFSET=1}
expect_added physics:4:3 physics/job-10:3:3

echo "Jobs nest in a parent, and those from before it was set still go"
echo parent=chemistry >>slurm/slurm.conf
slurm prolog 12 physics l02 high
slurm epilog 10
expect_added chemistry/physics:4:1 chemistry/physics/job-12:3:1
slurm task-prolog 12 | grep -x 'export IBSHARE_TENANT=chemistry/physics/job-12' || fail "the task did not get its tenant"

echo "A removal that fails for a passing cause is made later"
echo "server=https://localhost:$(free_port) token_file=$scratch/missing" >>slurm/slurm.conf
slurm epilog 12
grep -q 'job-12: --token-file' slurm.log || fail "the missing token was not logged"
sed -i '/^server=\|^parent=/d' slurm/slurm.conf
slurm epilog 99
expect_added

echo "Accounts whose names come out alike stay apart"
accounts=(化学 物理 'a b' 'a+b')
for i in 0 1 2 3; do slurm prolog "2$i" "${accounts[i]}" "l0$((i + 1))"; done
ibshare status --json | jq -e '[.tenants[] | select(.added and (.name | contains("/") | not))] | length == 4' >/dev/null ||
  fail "accounts were merged"
for i in 0 1 2 3; do slurm epilog "2$i"; done
expect_added

echo "Jobs that start together wait for each other only to check their account"
cat >slow-ibshare <<END
#!/bin/bash
[[ \$2 != */job-30 ]] || until [[ -e $scratch/go-on ]]; do touch $scratch/held && sleep 0.1; done
exec $build/bin/ibshare "\$@"
END
echo "command=(bash $scratch/slow-ibshare)" >>slurm/slurm.conf
slurm prolog 30 physics l01 high &
wait_for "the first prolog" test -e held
slurm prolog 31 physics l02 high
touch go-on
wait $!
expect_added physics:4:2 physics/job-30:3:1 physics/job-31:3:1
for i in 30 31; do slurm epilog $i; done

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
