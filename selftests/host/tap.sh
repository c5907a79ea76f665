# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
#
# TAP for tests written in shell, on the host or in a guest. Source it, report
# each case, and end with tap_done.

tap_count=0 tap_failed=0
echo "TAP version 13"

# tap_check NAME COMMAND...: a case that passes if COMMAND does, and otherwise
# shows COMMAND's output.
tap_check()
{
	tap_count=$((tap_count + 1))
	tap_name=$1
	shift
	if tap_output=$("$@" 2>&1); then
		echo "ok $tap_count $tap_name"
	else
		printf '%s\n' "$tap_output" | sed 's/^/# /'
		echo "not ok $tap_count $tap_name"
		tap_failed=1
	fi
}

# tap_equal NAME EXPECTED ACTUAL
tap_equal()
{
	tap_check "$1" tap_compare "$2" "$3"
}

tap_compare()
{
	printf 'expected: %s\nactual:   %s\n' "$1" "$2"
	[ "$1" = "$2" ]
}

# tap_skip NAME REASON
tap_skip()
{
	tap_count=$((tap_count + 1))
	echo "ok $tap_count $1 # SKIP $2"
}

tap_done()
{
	echo "1..$tap_count"
	exit $tap_failed
}
