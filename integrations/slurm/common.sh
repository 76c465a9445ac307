# shellcheck shell=bash
# Shared by prolog, task-prolog and epilog. Slurm requeues or fails a job whose script fails, so whatever
# happens here, and whatever is in the settings, the exit status is 0.
trap 'exit 0' EXIT
shopt -s nullglob
export LC_ALL=C PATH=/usr/local/bin:/usr/bin:/bin
umask 022

# slurm.conf.example describes these.
command=(ibshare)
server='' token_file='' ca_file=''
spool=/var/spool/ibshare-slurm
timeout=2s
log_file=
# shellcheck disable=SC2034  # for the prolog
{
  parent=
  lifetime=168h
  min_nodes=1
  extra_members=()
  squeue=(squeue)
  declare -A account_weight=() qos_weight=()
}

for settings in "${BASH_SOURCE[0]%/*}/slurm.conf" /etc/ibshare/slurm.conf; do
  # shellcheck disable=SC1090
  [[ -r $settings ]] && source "$settings" >&2 && break
done
export IBSHARE_TIMEOUT=$timeout
[[ -z $server ]] || export IBSHARE_SERVER=$server
[[ -z $token_file ]] || export IBSHARE_TOKEN_FILE=$token_file
[[ -z $ca_file ]] || export IBSHARE_CA_FILE=$ca_file

# The components of a heterogeneous job talk to each other, so they are one tenant, named after the first.
job_id=${SLURM_HET_JOB_ID:-${SLURM_JOB_ID:-}}
[[ $job_id =~ ^[0-9]+$ ]] || exit
job=job-$job_id

complain() {
  # Without the JSON that may follow a message.
  local text="$job: ${1%%$'\n{'*}"
  if [[ -n $log_file ]]; then
    echo "$(date '+%F %T') $text" >>"$log_file"
  else
    logger -t ibshare-slurm -p daemon.warning -- "$text"
  fi
}

# Ends the script. The spool keeps what is still to be done.
give_up() {
  complain "$1"
  exit
}

# Runs ibshare, and leaves what it printed in $said. Gives up if the daemon cannot be reached.
ask() {
  local status=0
  said=$("${command[@]}" "$@" 2>&1 9>&-) || status=$?
  ((status < 3)) || give_up "$said"
  return "$status"
}

# refused_as REASON: of the last `ask`, with --json
refused_as() { [[ $said =~ \"reason\":\ *\"($1)\" ]]; }

# The spool holds ACCOUNT/job-N.env for a running job, ACCOUNT/job-N.ended for one whose tenant is still to
# be removed, ACCOUNT/added if the prolog made the account's tenant, and Slurm's name for it in ACCOUNT/account.
# ACCOUNT is that tenant's full name with + for /, so running jobs outlast a change of `parent`.
lock_spool() {
  mkdir -p "$spool" && exec 9>>"$spool/.lock" && flock -w 10 9 && return
  give_up "cannot lock $spool"
}

mark_job_ended() {
  local file
  for file in "$spool"/*/"$job".env; do mv -f "$file" "${file%.env}.ended"; done
}

# remove_tenant PATH_IN_THE_SPOOL: one that is not found has expired, or was never added
remove_tenant() {
  local name=${1#"$spool"/}
  if ask tenant remove "${name//+//}" --json || refused_as not-found; then return; fi
  # Any other cause may pass, such as a standby or a token that is being replaced.
  refused_as 'conflict|forbidden' || give_up "$said"
  complain "$said"
}

# Also catches up on jobs that ended while the daemon was down.
remove_ended_tenants() {
  local file folder jobs
  for file in "$spool"/*/job-*.ended; do
    remove_tenant "${file%.ended}"
    rm -f "$file"
  done
  for folder in "$spool"/*/; do
    jobs=("$folder"job-*)
    ((${#jobs[@]} == 0)) || continue
    [[ ! -e $folder/added ]] || remove_tenant "${folder%/}"
    rm -f "$folder/added" "$folder/account"
    rmdir "$folder"
  done
}
