#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# The case of cgroup_test that needs a guest of its own, small enough to fill.
make -s selftests TESTS=cgroup_test >&2 || exit 1
exec tools/kgc-vm --mem 256M --timeout 120 -- \
	build/selftests/cgroup_test -t heap_gives_way_when_the_machine_is_short
