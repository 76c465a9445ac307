# shellcheck shell=bash
# Shared by the end-to-end tests. Source it with the build directory as $1. It moves into a scratch folder,
# which goes at exit together with the lab and everything started by `background`.
set -euo pipefail

build=$(realpath "${1:?usage: $0 BUILD_DIR}")
source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck disable=SC2034  # for the tests
scenarios=$source_dir/tests/scenarios
scratch=$(mktemp -d)
lab_dir=$scratch/lab
lab_pid=
started=()
export PATH=$build/bin:$PATH:/usr/sbin:/sbin
unset LD_PRELOAD IBSIM_SERVER_NAME IBSHARE_SERVER
cd "$scratch"

clean_up() {
  local status=$? pid
  for pid in "${started[@]}"; do kill -KILL "$pid" 2>/dev/null || true; done
  lab_down || true
  wait 2>/dev/null
  if ((status != 0 && status != 77)); then
    find "$scratch" -name '*.log' -size +0 -exec tail -v -n 20 {} + >&2
  fi
  rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

fail() {
  echo "FAIL: $*" >&2
  exit 1
}

skip() {
  echo "SKIP: $*"
  exit 77
}

# background LOG COMMAND...: its process id is then in $!
background() {
  "${@:2}" >>"$scratch/$1" 2>&1 &
  started+=($!)
}

# wait_for WHAT COMMAND...: until the command succeeds, for $patience seconds at most
wait_for() {
  local deadline=$((SECONDS + ${patience:-90}))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "gave up waiting for $1"
    sleep 0.1
  done
}

free_port() {
  local port=$((20000 + SRANDOM % 10000))
  while [[ -n $(ss -Htan "sport = $port") ]]; do ((++port)); done
  echo "$port"
}

# gone PID: a zombie counts, since not every container reaps orphans
gone() { [[ $(ps -o stat= -p "$1") != [^Z]* ]]; }

lab_ready() {
  ! gone "$lab_pid" || fail "the lab ended while starting"
  [[ -f $lab_dir/env ]]
}

# lab_up SCENARIO [FLAG...]: starts a lab in $lab_dir on $lab_duty percent of a core, and sources its env
lab_up() {
  rm -f "$lab_dir/env"
  ibshare-lab up "$@" --dir "$lab_dir" --duty "${lab_duty:-20}" 2>>"$scratch/lab.log" &
  lab_pid=$!
  wait_for "the lab" lab_ready
  # shellcheck disable=SC1091
  source "$lab_dir/env"
}

# Ends the lab, with its exit status.
lab_down() {
  local pid=$lab_pid
  lab_pid=
  [[ -n $pid ]] || return 0
  kill -TERM "$pid" 2>/dev/null || true
  wait "$pid"
}

lab_replied() { (($(wc -l <"$lab_dir/replies") >= $1)); }

# lab COMMAND...: one of the control commands in docs/lab.md. Waits for it, and prints its JSON if it has any.
lab() {
  local line reply
  line=$(($(wc -l <"$lab_dir/replies") + 1))
  echo "$*" 1<>"$lab_dir/control"
  wait_for "the lab to $*" lab_replied "$line"
  reply=$(sed -n "${line}p" "$lab_dir/replies")
  [[ $reply == ok* ]] || fail "lab $*: $reply"
  [[ $reply == ok ]] || echo "${reply#ok }"
}

# mad_count CONDITION: requests so far that match, such as '.class == "cc" and .method == "set"'
mad_count() { lab mads | jq "map(select($1).count) | add // 0"; }

# settles WHAT COMMAND...: the command judges one window of traffic. After at most $settling windows, $holding
# in a row must pass, so a loop that is slow, swings or only passes through the target fails. The bound is in
# windows, which stretch on a busy machine as the lab's own time does.
settles() {
  local window run=0 most=${settling:-20} needed=${holding:-3}
  for ((window = 1; run < needed; ++window)); do
    if "${@:2}"; then ((++run)); else run=0; fi
    ((window - run <= most)) || fail "$1 did not settle within $most windows and hold for $needed"
  done
  echo "  $1: settled after $((window - 1 - needed)) windows"
}

# rates_match CONDITION: on the flows' Gb/s from the last reading until a second from now
rates_match() {
  sleep 0.9 # and the lab's reply takes one poll
  lab rates | tee -a "$scratch/rates.log" |
    jq -e "def within(low; high): . >= low and . <= high; $1" >/dev/null
}

# rates_settle WHAT CONDITION: in windows with no gap between them, such as '.gold | within(54; 60)'
rates_settle() {
  lab rates >/dev/null
  settles "$1" rates_match "$2"
}

# sim COMMAND...: a stock tool on the lab's fabric
sim() { ibsim-run "$@" 2>>"$scratch/tools.log"; }

# lid_of NAME: of a switch or a host's first port, as the topology has it
lid_of() {
  sed -n "/^\(Ca\|Switch\).*# \"$1[ \"]/,+1p" "$lab_dir/ibsim.topo" | grep -om1 'lid [0-9]*' | sed -n '1s/lid //p'
}

# field NAME: a value from the "Name:.....value" lines of infiniband-diags
field() { sed -n "s/^$1:\.*//p" | sed -n 1p; }

# port_gbps LID PORT: what stock perfquery sees that port send over two seconds
port_gbps() {
  local words=() times=() i before
  for i in 0 1; do
    ((i == 0)) || sleep 2
    before=$(date +%s.%N)
    words+=("$(sim perfquery -x "$1" "$2" | field PortXmitData)")
    times+=("($before + $(date +%s.%N)) / 2")
  done
  jq -n "(${words[1]} - ${words[0]}) * 32e-9 / (${times[1]} - ${times[0]})"
}

# port_sends LID PORT LOW HIGH
port_sends() { port_gbps "$1" "$2" | tee -a "$scratch/rates.log" | jq -e ". >= $3 and . <= $4" >/dev/null; }
