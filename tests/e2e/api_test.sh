#!/usr/bin/env bash
# The HTTPS API from stock curl and from ibshare, with real OpenSM: docs/api.md's examples, then what it promises.
# Every response is checked against the OpenAPI description that the daemon serves.
# shellcheck disable=SC2119  # the library's arguments are optional
# shellcheck source=tests/e2e/service_lib.sh
source "$(dirname "$0")/service_lib.sh"

port=$(free_port)
standby_port=$(free_port)
url=https://localhost:$port
export no_proxy=localhost

# examples FIRST LAST: those of the page's shell blocks, for this host and without what needs root
examples() {
  awk -v first="$1" -v last="$2" '/^```$/ { on = 0 } on; /^```sh$/ { on = ++n >= first && n <= last }' "$source_dir/docs/api.md" |
    sed -e "s|/etc/ibshare|$scratch|; s/sm2:9684/localhost:$standby_port/; s/sm1/localhost/g; s/:9684/:$port/g" \
      -e 's/0\.0\.0\.0/127.0.0.1/; s/gpu\[01-08\]/l[13-20]/; /^chown\|^systemctl/d' >examples.sh
  bash -euo pipefail examples.sh >>examples.log 2>&1 || fail "an example failed"
}

# call STATUS TOKEN METHOD PATH [CURL_ARGUMENT...]: leaves the response in `body` and `headers`
call() {
  local status
  status=$(curl -sS --cacert api.crt -H "@$2.header" -X "$3" "$url/v1/$4" -o body -D headers -w '%{http_code}' "${@:5}")
  [[ $status == "$1" ]] || fail "$3 $4 as $2 gave $status, not $1: $(<body)"
  echo "{\"method\": \"${3,,}\", \"path\": \"/v1/${4%%\?*}\", \"status\": \"$1\", \"body\": $(<body)}" >>responses.json
}
says() { jq -e "$1" body >/dev/null || fail "not $1: $(<body)"; }
etag() { sed -n 's/^ETag: \(.*\)\r$/\1/p' headers; }

# token NAME ROLE
token() {
  openssl rand -hex 32 >"$1.token"
  echo "Authorization: Bearer $(<"$1.token")" >"$1.header"
  echo "$1 $2 $(<"$1.token")" >>tokens
}

dumbbell_up '{lanes: 4}'
examples 1 1
start_opensm
start_daemon --config ibshared.yaml
in_sync
examples 2 99
grep -q '^acme is on SL [1-9]' examples.log || fail "the examples listed no tenant"
token ops admin
token viewer read
token slurm tenants:gold
echo "Authorization: Bearer $(openssl rand -hex 32)" >wrong.header
: >none.header

echo "Rates follow a tenant that is created, updated and deleted"
grep -v silver policy.yaml >two.yaml
call 200 ops PUT policy --data-binary @two.yaml
silver='"members": ["l[02-04]", "r[02-04]"]'
call 200 ops PUT tenants/silver -d "{$silver, \"weight\": 5}"
says '.changed and .ports == 6'
created=$(etag) sl=$(jq .sl body)
lab adopt-sls
shares_settle 40 50 10
call 200 ops PUT tenants/silver -d "{$silver, \"weight\": 5}"
says "(.changed | not) and .revision == ($created | tonumber)"
call 200 ops PUT tenants/silver -d "{$silver, \"weight\": 15}" -H "If-Match: $created"
says ".sl == $sl"
shares_settle 20 75 5
call 200 viewer GET tenants
says .managing
says '.tenants[] | select(.name == "silver") | .user == "token:ops" and .spec.weight == 15'
call 412 ops PATCH tenants/silver -d '{"weight": 1}' -H "If-Match: $created"
call 412 ops PUT tenants/silver -d '{"members": []}' -H 'If-None-Match: *'
call 412 ops PUT policy --data-binary @policy.yaml -H 'If-Match: "1"'
call 200 viewer GET tenants/silver
call 200 ops DELETE tenants/silver -H "If-Match: $(etag)"
call 404 ops DELETE tenants/silver
call 404 ops GET tenants/silver
call 200 viewer GET 'usage?since=1h'
says '.tenants[] | select(.name == "silver") | .removed and .bytes > 1e10'
shares_settle 67 17 17

echo "Tokens and roles"
for path in status usage tenants policy openapi.json nothing; do call 401 none GET "$path"; done
call 401 wrong PUT tenants/x -d '{"members": []}'
call 403 viewer PUT tenants/x -d '{"members": []}'
call 403 viewer POST requests -d '{"command": "restore"}'
call 200 slurm PUT tenants/gold%2Fjob -d '{"members": ["l20"], "serves": ["r20", "r21"]}'
call 200 slurm PATCH tenants/gold/job -d '{"weight": 3}'
for name in gold golden/job bronze/job x; do call 403 slurm PUT "tenants/$name" -d '{"members": []}'; done
call 403 slurm PATCH tenants/gold/job -d '{"Max-Wait": "400ns"}'
call 200 slurm PATCH tenants/gold/job -d '{"serves": "tenant:Bronze"}'
says '.warnings | any(startswith("gold/job serves") and contains("bronze"))'
call 403 slurm PUT policy --data-binary @policy.yaml
call 404 slurm DELETE tenants/gold/job%00s
grep -q 'tenant gold/job changed by token:slurm' run-ibshared.log || fail "the change is not in the log"
call 200 viewer GET policy
says '.user == "token:ops"'
sed -i '/^viewer /d' tokens
echo "$(<viewer.token) read" >>tokens
call 401 viewer GET status
call 200 ops GET status
grep -q 'tokens:4: .*three words' run-ibshared.log || fail "the malformed line is not in the log"
sed -i '$d' tokens

echo "What is refused changes nothing"
call 200 ops PUT tenants/big -d '{"members": ["l21", "r21"], "min": "60%"}'
revision=$(jq .revision body)
call 409 ops PUT tenants/bigger -d '{"members": ["l22", "r22"], "min": "60%"}'
call 409 slurm PATCH tenants/gold/job -d '{"min": "1%"}'
call 409 ops DELETE tenants/gold
call 400 ops PUT tenants/x -d '{"members": [], "wieght": 2}'
call 400 ops PUT tenants/x -d '{"members": ['
call 400 ops DELETE 'tenants/big?dry_run=true'
call 400 ops PUT policy -d 'tenants: {a: {weight: 0}}'
call 400 ops GET 'usage?since=soon'
call 405 ops POST tenants
head -c 1100000 /dev/zero | tr '\0' ' ' >large
call 413 ops PUT tenants/x --data-binary @large
call 413 ops PUT tenants/x --data-binary @large -H 'Expect:' -H 'Transfer-Encoding: chunked'
call 200 ops POST requests -d '{"command": "status"}'
says ".revision == $revision"

echo "Idle connections crowd out no request, and are closed"
idle=()
for _ in {1..300}; do
  exec {fd}<>"/dev/tcp/127.0.0.1/$port"
  idle+=("$fd")
done
call 200 ops GET status
! read -r -t 0 -u "${idle[-1]}" || fail "the request waited for idle connections to be closed"
wait_for "the last idle connection to be closed" read -r -t 0 -u "${idle[-1]}"
for fd in "${idle[@]}"; do exec {fd}>&-; done

echo "A standby says so, and ibshare goes on to the master"
sed "s/:$port/:$standby_port/" ibshared.yaml >standby.yaml
first_opensm=$opensm first_daemon=$daemon
beside_standby() { SIM_HOST="l32 mlx5_0" IBSHARE_RUN_DIR=$scratch/second OSM_CACHE_DIR=$scratch/second-opensm "$@"; }
beside_standby start_opensm
beside_standby start_daemon --config standby.yaml
beside_standby await '.state == "standby"'
standby=https://localhost:$standby_port
url=$standby call 200 ops GET status
grep -q '^IBShare-Role: standby' headers || fail "no role in $(<headers)"
url=$standby call 503 ops GET tenants
url=$standby call 503 ops DELETE tenants/big
says '.error.reason == "standby"'
export IBSHARE_TOKEN_FILE=ops.token IBSHARE_CA_FILE=api.crt
exits 0 'State +standby' ibshare --server "$standby" status
exits 1 'on standby' ibshare --server "$standby" tenant remove big
exits 0 confirmed ibshare --server "$standby" tenant update big --unset min --weight 2 --server "$url" --wait
exits 0 '^big .* 2 +- +token:ops +- +l21, r21' ibshare tenant list
exits 1 'after revision' ibshare --server "$url" tenant remove big --if-revision "$revision"
exits 1 'permission denied' ibshare --server "$url" --token-file slurm.token tenant remove big
exits 0 in-sync ibshare --server "$url" --token-file <(cat ops.token) --ca-file <(cat api.crt) status
exits 2 'absent.crt: cannot read' ibshare --server "$url" --ca-file absent.crt status
exits 3 'ca-file' ibshare --server "https://127.0.0.1:$port" status
exits 2 'without TLS' ibshare --server http://sm1.invalid:9684 status
exits 2 'name a file' ibshare --server "$url" --token-file "$(<ops.token)" status
cat output >>refusals.log

echo "Errors are JSON too"
# fails_as CODE REASON COMMAND...
fails_as() {
  local status=0
  "${@:3}" --json >body 2>message || status=$?
  says ".error | .code == $1 and $status == $1 and .reason == \"$2\""
  grep -qF -- "$(jq -r .error.what body)" message || fail "${*:3} said: $(<message)"
}
fails_as 1 not-found ibshare tenant remove nobody
fails_as 1 unauthorized ibshare --server "$url" --token-file viewer.token status
fails_as 2 bad-request ibshare tenant add
fails_as 2 bad-request ibshare apply - <<<'tenants: ['
call 200 ops GET openapi.json
cp body openapi.json
stop "$first_daemon"
fails_as 3 unreachable ibshare --server "$url,$standby" tenant list
cat ./*.token >secrets
# shellcheck disable=SC2062  # those are files
! grep -rF --file=secrets -- ./*.log responses.json state || fail "a token got out"

echo "The description is valid, and fits every response"
jsonschema() { /usr/bin/python3 -m jsonschema --instance "$1" "$2" >schema.log 2>&1 || fail "$1 does not fit $2"; }
jsonschema openapi.json /usr/share/openapi-specification/schemas/v3.0/schema.json
jq -s 'map(.path |= sub("^/v1/tenants/.*"; "/v1/tenants/{name}"))' responses.json >calls.json
jq 'map(.body)' calls.json >bodies.json
jq --slurpfile calls calls.json 'walk(if type == "object" and .nullable then .type |= [., "null"] else . end) | . as $api |
  {components, prefixItems: [$calls[0][] | . as $call | $api.paths[.path][.method] |
    if . == null and $call.status != "200" then {"$ref": "#/components/schemas/Error"}
    else .responses[$call.status] // error("not described: \($call)") |
      (if has("$ref") then $api.components.responses[.["$ref"] | split("/")[-1]] else . end).content["application/json"].schema
    end]}' openapi.json >schema.json
jsonschema bodies.json schema.json
jq --slurpfile calls calls.json '[.paths | path(.[][]) | select(.[1] != "parameters")] -
  [$calls[0][] | select(.status == "200") | [.path, .method]]' openapi.json >body
says '. == []'
stop "$daemon"
stop "$opensm"
stop "$first_opensm"
