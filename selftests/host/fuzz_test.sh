#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A few seeded seconds of each fuzzer, from an empty corpus, and of the torture test.
set -u
cd "$(dirname "$0")/../.." || exit
. selftests/host/tap.sh

KGC_FUZZ_CORPUS=$(mktemp -d)
export KGC_FUZZ_CORPUS
trap 'rm -rf "$KGC_FUZZ_CORPUS"' EXIT

tap_check "fuzz heap" selftests/fuzz/run heap -seed=1 -runs=300
tap_check "fuzz types" selftests/fuzz/run types -seed=1 -runs=20000
tap_check "fuzz options" selftests/fuzz/run options -seed=1 -runs=50000
# This seed forks too.
tap_check torture selftests/fuzz/torture native 500 5
tap_done
