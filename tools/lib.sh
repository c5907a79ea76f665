# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# What the scripts under tools/ share: paths, messages and the cache. Messages
# go to stderr, because several of the scripts answer on stdout.

shopt -s inherit_errexit

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cache=$(realpath -m "${KGC_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kgc}")
jobs=${KGC_JOBS:-$(nproc)}

say()
{
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die()
{
	say "$@"
	exit 1
}

need()
{
	"$top/tools/need" "$@"
}

# lock FILE: wait for FILE's lock, and hold it until this (sub)shell exits.
lock()
{
	local fd

	mkdir -p "$(dirname "$1")"
	exec {fd}>>"$1"
	if ! flock -n "$fd"; then
		flock -w 5 "$fd" && return
		say "waiting for another run to release $1"
		flock "$fd"
	fi
}

# cached DIR FILL [ARG...]: unless DIR is complete, have "FILL DIR ARG..." fill
# it from empty. Kernel builds record their own path, so DIR is filled in place
# and marked afterwards rather than renamed.
cached()
{
	local dir=$1 fill=$2

	shift 2
	[[ -e $dir/.complete ]] && return
	(
		lock "$dir.lock"
		[[ -e $dir/.complete ]] && exit
		rm -rf "$dir"
		mkdir -p "$dir"
		"$fill" "$dir" "$@" >&2
		touch "$dir/.complete"
	)
}

# logged LOG COMMAND...: run a long step with its output in LOG, show a sign of
# life twice a minute, and show the end of LOG on failure.
logged()
{
	local log=$1

	shift
	"$@" 2>&1 | {
		local line start=$SECONDS shown=$SECONDS

		while IFS= read -r line; do
			printf '%s\n' "$line"
			((SECONDS - shown >= 30)) || continue
			shown=$SECONDS
			say "[$((SECONDS - start)) s] $line"
		done >"$log"
	}
	((PIPESTATUS[0] == 0)) && return
	tail -n 30 "$log" >&2
	die "$1 failed; its output is in $log"
}
