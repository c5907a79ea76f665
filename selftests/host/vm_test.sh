#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# kgc-vm itself, in three boots. What it takes for a warning is in verdict_test.sh.
set -u
cd "$(dirname "$0")/../.." || exit
. selftests/host/tap.sh

vm=$PWD/tools/kgc-vm
work=$(mktemp -d /tmp/kgc-vm-test.XXXXXX)
trap 'rm -rf "$work"' EXIT
mkdir "$work/a dir" "$work/out"
cd "$work/a dir" || exit

run()
{
	"$vm" "$@" >"$work/stdout" 2>"$work/stderr"
	status=$?
}

# shellcheck disable=SC2317 # called through tap_check
printed()
{
	cat "$work/$1"
	grep -qxF -- "$2" "$work/$1"
}

for options in '--cpus 0' '--mem 2' '--timeout soon' '--kernel 2.6' '--writable /none' --fast; do
	# shellcheck disable=SC2086 # an option and its value
	run $options -- true
	tap_equal "refuses $options" 125 $status
done

cat >probe <<'END'
#!/bin/sh
printf '[%s]' "$@"; echo
echo "$KGC_PROBE ${OTHER_PROBE-unset}"
pwd
echo complaint >/dev/stderr
echo "cpus $(nproc), mode $(stat -c %a /dev/kgc)"
touch scratch && echo "wrote under /tmp"
touch /etc/kgc-vm-test 2>/dev/null || echo "could not write to /etc"
echo kept >../out/file
grep -qw memory /sys/fs/cgroup/cgroup.subtree_control && echo "memory controller"
rmmod kgc && insmod "$KGC_MODULE" && echo reloaded
sleep 1000 3</dev/kgc &
seq 50000
exit 42
END
chmod +x probe
# shellcheck disable=SC2016
KGC_PROBE="it's \"set\"" OTHER_PROBE=set run --cpus 3 --writable "$work/out" -- \
	./probe 'a b' "c'd" '$e "f" \g' ''
tap_equal "exits with the command's status, though a child holds the device" 42 $status
# shellcheck disable=SC2016
tap_check "passes arguments intact" printed stdout '[a b][c'\''d][$e "f" \g][]'
tap_check "passes only KGC_ variables" printed stdout "it's \"set\" unset"
tap_check "keeps the working directory" printed stdout "$PWD"
tap_check "keeps stderr apart" printed stderr complaint
tap_check "sets up the CPUs and the device" printed stdout "cpus 3, mode 666"
tap_check "lets the guest write to /tmp" printed stdout "wrote under /tmp"
tap_check "keeps those writes from the host" test ! -e scratch
tap_check "keeps the rest read-only" printed stdout "could not write to /etc"
tap_check "writes through to --writable" printed out/file kept
tap_check "enables the memory controller" printed stdout "memory controller"
tap_check "names the module in KGC_MODULE" printed stdout reloaded
tap_equal "loses no output" 50000 "$(grep -cx '[0-9]*' "$work/stdout")"

run -- sh -c 'echo "<4>kgc: a test warning" >/dev/kmsg'
tap_equal "fails on a kernel warning" 125 $status
tap_check "names the warning" printed stderr "kgc-vm: FAILED: kernel warning: kgc: a test warning"

run --timeout 2 -- sleep 1000
tap_equal "fails on a timeout" 124 $status
tap_check "shows where the command was" grep -q nanosleep "$work/stderr"

tap_done
