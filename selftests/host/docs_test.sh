#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# The manual builds without a warning, and its complete programs compile and run.

# shellcheck disable=SC2317 # functions are called through tap_check
# shellcheck source=selftests/host/tap.sh
. selftests/host/tap.sh

tools/need gcc libc6-dev make >&2 || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

runs()
{
	host=tools/kgc-native
	# Only the module has shared heaps.
	! grep -q KGC_FORK_SHARE "$1" || host=tools/kgc-vm
	gcc -std=c11 -O2 -Wall -Wextra -Werror -Iuapi "$1" -pthread -o "$work/example" &&
		"$host" -- timeout 60 "$work/example"
}

# all_on_page HEADER...: each name that has a kernel-doc comment is in the manual's index.
all_on_page()
{
	! sed -nE 's/^ \* (struct |enum |define )?(kgc_[a-z_]+|KGC_[A-Z_]+)(\(\))? - .*/\2/p' "$@" |
		while read -r name; do
			grep -q "[>.]$name (C " "$work/docs/html/genindex.html" || echo "$name"
		done | grep .
}

awk -v dir="$work" -f selftests/host/examples.awk README.md Documentation/*.rst
tap_check "the README has a program" ls "$work"/README.md-*.c
tap_check "the API page has a program" ls "$work"/api.rst-*.c
for example in "$work"/*.c; do
	tap_check "the program at $(basename "$example" .c) runs" runs "$example"
done

tap_check "the manual builds without warnings" make -s docs BUILD="$work"
tap_check "the manual has every documented name" all_on_page uapi/*/*.h
tap_done
