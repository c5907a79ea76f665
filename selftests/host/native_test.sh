#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The cases of libkgc's shims and wrappers, and a few selftest programs under
# tools/kgc-native and its sanitizers. The stage "process" runs them all on libkgc.
set -u -o pipefail
cd "$(dirname "$0")/../.." || exit
. selftests/host/tap.sh

export KGC_BUILD=$PWD/build
programs=build/selftests

# subtest NAME COMMAND...: a case that nests the TAP that COMMAND prints.
subtest()
{
	local status

	echo "    # Subtest: $1"
	"${@:2}" 2>&1 | sed 's/^/    /'
	status=$?
	tap_check "$1" test $status = 0
}

# sanitized SANITIZER PROGRAM...
# shellcheck disable=SC2317 # called through subtest
sanitized()
{
	KGC_TEST_SLOW=1 KGC_SHADOW_CYCLES=30 \
		tools/kgc-native --sanitize="$1" -- tools/test/run-programs "${@:2}"
}

tools/need make
tap_check builds make -s -k -j"$(nproc)" native-tests

for name in bitmaps xarray_ids xarray_order locks waits lifetimes snapshots; do
	tap_check "archive: $name" timeout 60 build/native/plain/archive-test $name
done

subtest plain tools/kgc-native -- tools/test/run-programs \
	"$programs"/{native/test/preload,ioctl,linkage,daemon}_test
subtest thread sanitized thread "$programs"/{shadow,marking,threads}_test
subtest address sanitized address "$programs"/{shadow,ioctl}_test
tap_done
