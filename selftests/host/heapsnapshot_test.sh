#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A file from kgc_snapshot(), read by memlab. That comes from npm's registry into the cache.
# shellcheck disable=SC2317 # tap_check calls the functions
. selftests/host/tap.sh

version=2.0.7
memlab=${KGC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kgc}/memlab-$version
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Without its scripts, which would fetch a browser.
install_memlab()
{
	command -v npm >/dev/null || tools/need nodejs npm || return
	mkdir -p "$memlab" || return
	[[ -e $memlab/installed ]] || {
		flock "$memlab" npm install --prefix "$memlab" --ignore-scripts --no-audit --no-fund \
			"@memlab/heap-analysis@$version" && touch "$memlab/installed"
	}
}

write_snapshot()
{
	gcc -O2 -Iuapi -pthread selftests/host/heapsnapshot/program.c -o "$work/program" &&
		tools/kgc-native -- "$work/program" >"$work/a.heapsnapshot"
}

has_no_contents()
{
	grep -q '"struct cell"' "$work/a.heapsnapshot" && ! grep -q secret "$work/a.heapsnapshot"
}

tools/need gcc libc6-dev >&2 && install_memlab >&2 || exit 1
tap_check "a program writes a snapshot" write_snapshot
tap_check "it has no object's contents" has_no_contents
tap_check "memlab finds its edges, names and dominators" \
	env NODE_PATH="$memlab/node_modules" TMPDIR="$work" \
	node selftests/host/heapsnapshot/check.js "$work/a.heapsnapshot"
tap_done
