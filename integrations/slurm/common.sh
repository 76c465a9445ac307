# shellcheck shell=bash
# Shared by prolog, task-prolog and epilog. Slurm requeues or fails a job whose script fails, so whatever
# happens here, and whatever is in the settings, the exit status is 0.
trap 'exit 0' EXIT
shopt -s nullglob
export LC_ALL=C PATH=/usr/local/bin:/usr/bin:/bin
umask 022

# slurm.conf.example describes these.
command=(ibshare)
spool=/var/spool/ibshare-slurm
timeout=2s
log_file=
# shellcheck disable=SC2034  # for the prolog
{
  lifetime=168h
  min_nodes=1
  extra_members=()
  declare -A account_weight=() qos_weight=()
}

for settings in "${BASH_SOURCE[0]%/*}/slurm.conf" /etc/ibshare/slurm.conf; do
  # shellcheck disable=SC1090
  [[ -r $settings ]] && source "$settings" >&2 && break
done
export IBSHARE_TIMEOUT=$timeout

[[ ${SLURM_JOB_ID:-} =~ ^[0-9]+$ ]] || exit
job=job-$SLURM_JOB_ID

complain() {
  if [[ -n $log_file ]]; then
    echo "$(date '+%F %T') $job: $*" >>"$log_file"
  else
    logger -t ibshare-slurm -p daemon.warning -- "$job: $*"
  fi
}

# Runs ibshare, and leaves what it printed in $said. Ends the script if the daemon cannot be reached.
ask() {
  local status=0
  said=$("${command[@]}" "$@" 2>&1 9>&-) || status=$?
  ((status < 3)) && return "$status"
  complain "$said"
  exit
}

# The spool holds ACCOUNT/job-N.env for a running job, ACCOUNT/job-N.ended for one whose tenant is still to
# be removed, ACCOUNT/added if the prolog made the account's tenant, and Slurm's name for it in ACCOUNT/account.
lock_spool() {
  mkdir -p "$spool" && exec 9>>"$spool/.lock" && flock -w 10 9 && return
  complain "cannot lock $spool"
  exit
}

mark_job_ended() {
  local file
  for file in "$spool"/*/"$job".env; do mv -f "$file" "${file%.env}.ended"; done
}

# Also catches up on jobs that ended while the daemon was down. A refusal means that a tenant has expired.
remove_ended_tenants() {
  local file tenant folder jobs
  for file in "$spool"/*/job-*.ended; do
    tenant=${file#"$spool"/}
    ask tenant remove "${tenant%.ended}" || complain "$said"
    rm -f "$file"
  done
  for folder in "$spool"/*/; do
    jobs=("$folder"job-*)
    ((${#jobs[@]} == 0)) || continue
    if [[ -e $folder/added ]]; then ask tenant remove "$(basename "$folder")" || complain "$said"; fi
    rm -f "$folder/added" "$folder/account"
    rmdir "$folder"
  done
}
