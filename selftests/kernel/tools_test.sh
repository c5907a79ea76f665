#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# tools/kgcstat and tools/kgc-gdb.py. Python and gdb start slowly under emulation,
# so they run on one kernel; observe_test and core_test cover what they read on all.
# shellcheck disable=SC2317 # tap_check calls the functions
# shellcheck disable=SC2016 # $kgc_load is gdb's
[ "${KGC_KERNEL:-}" = 6.12 ] && [ -z "${KGC_NATIVE:-}" ] || exit 4
# gdb finds thread-locals through libthread_db, which only glibc has.
[ "${KGC_BUILD##*/}" != musl ] || exit 4
. selftests/host/tap.sh

subject=$(realpath "${KGC_BUILD:-build}/selftests/subject")
tools=$PWD/tools
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# has FILE PATTERN...
has()
{
	file=$1
	shift
	for pattern; do
		grep -Eq -e "$pattern" "$file" || { echo "no $pattern in:"; cat "$file"; return 1; }
	done
}

# One gdb looks at the core, and then at the process. The last cycle of an idle heap
# heals every slot, so a process that has been stopped for long may have no stale one.
debug()
{
	cat >"$work/look" <<-'END'
		print *holder
		set $node = $kgc_load(holder->strong)
		printf "ids %d %d", $node->id, $kgc_load($kgc_load($node->next)->next)->id
		printf " %d", $kgc_load(&holder->weak)->id
		printf " %d\n", ((struct node *)($kgc_load(holder->tagged) - 2))->id
	END
	(cd "$work" && prlimit --core=unlimited "$subject" crash)
	gdb -nx -batch -iex 'set debug-file-directory' -iex 'set auto-solib-add off' \
		-ex 'sharedlibrary libc' -x "$tools/kgc-gdb.py" -x "$work/look" \
		-ex 'echo LIVE\n' -ex 'core-file' -ex 'set startup-with-shell off' \
		-ex 'run crash' -ex 'sharedlibrary libc' -x "$work/look" -ex 'print $kgc_load(1)' \
		"$subject" "$work/core" >"$work/gdb" 2>&1
	sed '/^LIVE/,$d' "$work/gdb" >"$work/dead"
	sed -n '/^LIVE/,$p' "$work/gdb" >"$work/live"
}

debug 2>/dev/null &
python3 selftests/kernel/observed/kgcstat_test.py "$tools/kgcstat" "$subject" "$work" >"$work/cases" 2>&1
status=$?
wait

while IFS=: read -r name verdict; do
	tap_equal "kgcstat $name" " ok" "$verdict"
done <"$work/cases"
tap_equal "kgcstat's cases ran to the end" 0 $status

ids='^ids 0 2 700 1500$'
pointer='\(struct node \*\) 0x[0-9a-f]+'
tap_check "gdb follows stale slots in a core" has "$work/dead" "$ids" \
	"strong = $pointer \[stale\], weak = $pointer \[weak\]" \
	'null = \(struct node \*\) 0x0, tagged = 0x[0-9a-f]+[2a]( \[stale\])?, immediate = 0x55\}'
tap_check "gdb follows slots in a process" has "$work/live" "$ids" "strong = $pointer"
tap_check "gdb refuses what is no slot" has "$work/live" 'int is not a slot'
tap_done
