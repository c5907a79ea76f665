#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The two filters that every verdict rests on: the one that finds warnings in a
# kernel log, and the one that counts cases in TAP.
set -u
cd "$(dirname "$0")/../.." || exit
. selftests/host/tap.sh

# warns COUNT NAME LINE...: each LINE is a level, a space and a message.
warns()
{
	tap_equal "log: $2" "$1" "$(printf '%s\n' "${@:3}" | sed -E 's/^(.) (.*)/<\1>[  1.5] \2\r/' |
				    awk -f tools/vm/warnings.awk | wc -l)"
}

# counts VERDICTS NAME STATUS LINE...
counts()
{
	tap_equal "TAP: $2" "$1" "$(printf '%s\n' "${@:4}" |
				    awk -v name=run -v status="$3" -f tools/test/cases.awk |
				    cut -d ' ' -f 1 | xargs)"
}

up='5 kgc-vm: booted'
oom=('4 a invoked oom-killer: order=0' '4 Call Trace:')
memcg_kill='3 Memory cgroup out of memory: Killed process 1'

warns 0 "grumbling at boot" '3 firmware is odd' "$up"
warns 1 "a WARN at boot" '4 WARNING: CPU: 0 PID: 1' "$up"
warns 0 "info and notice" "$up" '6 kgc: cycle' '5 kgc: corrupt heap'
warns 0 "taint" "$up" '4 kgc: loading out-of-tree module taints kernel.'
warns 1 "pr_warn" "$up" '4 kgc: trouble'
warns 1 "a failed allocation" "$up" '4 a: page allocation failure: order:9'
warns 0 "a kill in a cgroup" "$up" "${oom[@]}" "$memcg_kill"
warns 1 "a bug during that kill" "$up" "${oom[@]}" '3 BUG: sleeping function' "$memcg_kill"
warns 1 "a warning after that kill" "$up" "${oom[@]}" "$memcg_kill" '4 trouble'
warns 1 "a kill outside a cgroup" "$up" "${oom[@]}" '3 Out of memory: Killed process 1'

sub=(1..1 '    # Subtest: t')

counts "pass fail skip" "cases, not their sum" 1 "${sub[@]}" '    1..3' '    ok 1 a' \
	'    not ok 2 b' '    ok 3 c # SKIP' 'not ok 1 t'
counts "pass" "a plan at the end" 0 "${sub[@]}" '    ok 1 a' '    1..1' 'ok 1 t'
counts "pass fail" "a broken plan" 0 "${sub[@]}" '    1..2' '    ok 1 a' 'ok 1 t'
counts "pass fail" "no plan" 0 "${sub[@]}" '    ok 1 a' 'ok 1 t'
counts "fail" "a silent program" 0 "${sub[@]}" 'ok 1 t'
counts "pass fail" "a crash after the last case" 1 "${sub[@]}" '    1..1' '    ok 1' 'not ok 1 t'
counts "skip" "a skipped program" 0 "${sub[@]}" 'ok 1 t # SKIP'
counts "pass fail" "a guest that dies" 125 "${sub[@]}" '    1..2' '    ok 1 a'
counts "pass fail" "a warning after the last case" 125 "${sub[@]}" '    1..1' '    ok 1' 'ok 1 t'
counts "fail" "no output" 0
counts "pass pass" "KUnit parameters" 0 "${sub[@]}" '    1..1' '        KTAP version 1' \
	'        # Subtest: p' '        ok 1 x' '        ok 2 y' '    ok 1 p' 'ok 1 t'

tap_done
