#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# libc_test again, with the string functions that glibc picks on older x86-64 CPUs.
# It has used the best ones itself.
program=${KGC_BUILD:-build}/selftests/libc_test

[ "${KGC_TEST_LONG:-0}" = 1 ] && [ "$(uname -m)" = x86_64 ] || exit 4
grep -q GLIBC_ "$program" || exit 4
. selftests/host/tap.sh

# variant NAME FEATURES
variant()
{
	echo "    # Subtest: $1"
	output=$(GLIBC_TUNABLES=glibc.cpu.hwcaps=$2 "$program" 2>&1)
	status=$?
	printf '%s\n' "$output" | sed 's/^/    /'
	tap_check "$1" test $status = 0
}

no_avx512=-AVX512F,-AVX512VL,-AVX512BW
no_avx=$no_avx512,-AVX2,-AVX,-AVX_Fast_Unaligned_Load

if grep -qw avx512vl /proc/cpuinfo; then
	variant avx2 $no_avx512
fi
variant sse4 $no_avx,-Fast_Unaligned_Load,-Fast_Unaligned_Copy
variant sse2 $no_avx,-SSE4_2,-SSE4_1,-SSSE3
tap_done
