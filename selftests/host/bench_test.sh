#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The benchmarks build, and their driver gets from a run to a report. Nothing here is timed.
set -u
cd "$(dirname "$0")/../.." || exit
. selftests/host/tap.sh

output=$(mktemp -d)
trap 'rm -rf "$output"' EXIT

tap_check "the memory benchmarks link" make -s build/bench/memory/{idle,server}
tap_check "the driver runs a case" \
	make -s bench BENCH="--native --small --only ring --peers kgc --runs 1 --output $output"
tap_check "its report has the case" grep -Eq '^ +ring +kgc +1 ' "$output/results.rst"
tap_done
