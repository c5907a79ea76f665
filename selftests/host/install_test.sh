#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# "make install" and "make uninstall" under a DESTDIR. "make test-install" tries
# the real thing, in a guest.

# shellcheck disable=SC2317 # functions are called through tap_check
# shellcheck source=selftests/host/tap.sh
. selftests/host/tap.sh

tools/need g++ gcc libc6-dev make pkgconf python3 >&2 || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage="$work/a stage"
prefix=/opt/a+b
installed=$stage$prefix
parts='dkms device headers library tools'

staged_make()
{
	make -s DESTDIR="$stage" PREFIX="$prefix" PARTS="$parts" "$@"
}

# refused MESSAGE MAKE-ARG...: make says why, and installs nothing.
refused()
{
	message=$1
	shift
	! staged_make install "$@" >"$work/output" 2>&1 &&
		grep "$message" "$work/output" && [ ! -e "$stage" ]
}

config()
{
	PKG_CONFIG_LIBDIR=$installed/share/pkgconfig pkg-config "$@" kgc
}

# compiles COMMAND...: against the installed headers alone.
compiles()
{
	eval "set -- \"\$@\" $(config --define-prefix --cflags)"
	"$@" -fsyntax-only samples/first.c
}

# With no module, through nothing but pkg-config.
links_and_runs()
{
	eval "set -- $(config --define-prefix --cflags --libs)"
	gcc samples/first.c "$@" -o "$work/first" && KGC_OPTIONS=host=process "$work/first"
}

# The DKMS tree has each source that Kbuild names, and each header that those include.
dkms_source_is_whole()
{
	# shellcheck disable=SC2016 # make expands these
	sources=$(make -s -f Kbuild --eval='list:; @echo $(kgc-y:.o=.c)' list) &&
		cd "$stage"/usr/src/kgc-* || return
	# shellcheck disable=SC2086 # a list of paths
	ls $sources || return
	sed -n 's/^#include "\(.*\/.*\)"/\1/p' module/*/* | sort -u | (cd module && xargs ls) &&
		ls uapi/linux/kgc.h uapi/linux/kgc_shared.h
}

tap_check "a relative PREFIX is refused" refused absolute PREFIX=opt
tap_check "an unknown part is refused" refused "no part 'manual'" PARTS='headers manual'
tap_check "the module needs a kernel's headers" refused "set KDIR" PARTS=module KDIR=

umask 077
tap_check "install" staged_make install
tap_equal "everyone can read the files" '' "$(find "$stage" ! -perm -o=r)"
tap_equal "no file mentions DESTDIR" '' "$(grep -rlF "$stage" "$stage")"
tap_equal "pkg-config knows the prefix" $prefix/include "$(config --variable=includedir)"
tap_check "DKMS and pkg-config agree on the version" \
	grep -x "PACKAGE_VERSION=\"$(config --modversion)\"" "$stage"/usr/src/kgc-*/dkms.conf
tap_check "the headers compile as C" compiles gcc -std=c11
tap_check "the headers compile as C++" compiles g++ -std=c++17 -x c++
tap_check "a program links libkgc and runs" links_and_runs
tap_check "kgcstat runs" "$installed/bin/kgcstat" --help
tap_equal "kgcstat finds its helper" "$installed/libexec/kgc/kgc-snapshot" "$(python3 -c \
	'import runpy, sys; print(runpy.run_path(sys.argv[1])["find_helper"]())' "$installed/bin/kgcstat")"
tap_check "the rule and the manual pages are there" ls "$installed/lib/udev/rules.d/60-kgc.rules" \
	"$installed/share/man/man4/kgc.4" "$installed/share/man/man1/kgcstat.1"
tap_check "the DKMS source is whole" dkms_source_is_whole

tap_check "uninstall the library alone" staged_make uninstall PARTS=library
tap_equal "pkg-config then names none" -pthread "$(config --libs | xargs)"

touch "$installed/include/linux/other.h"
tap_check "uninstall" staged_make uninstall
tap_equal "uninstall leaves only what is not ours" "$installed/include/linux/other.h" \
	"$(find "$stage" -type f -o -name 'kgc*')"
tap_done
