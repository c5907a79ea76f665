#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# libkgc as a product: what it exports, its licence, and the ways to link or load it.

# Functions are called through tap_check, and lists of flags split on purpose.
# shellcheck disable=SC2317,SC2086
# shellcheck source=selftests/host/tap.sh
. selftests/host/tap.sh

tools/need binutils gcc libc6-dev make python3 valgrind >&2 || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
shared="-Wl,--as-needed -Lbuild -lkgc -Wl,-rpath,$PWD/build"
export KGC_OPTIONS=host=process

# The functions and function-like macros that the headers document or define.
public_functions()
{
	sed -nE -e 's/^ \* (kgc_[a-z0-9_]+)\(\) - .*/\1/p' \
		-e 's/^(KGC__[A-Z]+|static inline) [^(]*\b(kgc_[a-z][a-z0-9_]*)\(.*/\2/p' \
		-e 's/^#define (kgc_[a-z][a-z0-9_]*)\(.*/\1/p' uapi/kgc/*.h | sort -u
}

# symbols NM-ARG...
symbols()
{
	nm --defined-only "$@" | awk 'NF == 3 { sub(/@.*/, "", $3); print $3 }' | sort -u
}

# A source that is not under MIT too, among those that the compiler read for the library.
sources_without_mit()
(
	cd tools/lib/kgc || exit
	find ../../../build/libkgc -name '*.d' -exec cat {} + | tr ' ' '\n' | grep '^[^/].*\.[ch]$' |
		sort -u | while read -r file; do
			[ ! -e "$file" ] || head -n 1 "$file" | grep -qw MIT || echo "$file"
		done
)

first_program_runs()
{
	gcc -O2 -Iuapi samples/first.c "$@" -pthread -o "$work/first" && "$work/first"
}

# says MESSAGE COMMAND...: the command fails, and explains itself.
says()
{
	message=$1
	shift
	! "$@" >"$work/output" 2>&1 && grep "$message" "$work/output"
}

# A plugin that has only the header joins the heap of a program that has libkgc to itself.
plugin_joins()
{
	gcc -O2 -Iuapi -shared -fPIC -x c - -o "$work/plugin.so" <<-EOF || return
		#include <kgc.h>
		size_t size_of_new(size_t bytes) { return kgc_size(kgc_new_bytes(bytes)); }
	EOF
	gcc -O2 -Iuapi -x c - -x none build/libkgc.a -pthread -o "$work/loader" <<-EOF || return
		#include <dlfcn.h>
		#include <kgc.h>
		int main(int argc, char **argv)
		{
			size_t (*size_of_new)(size_t) = dlsym(dlopen(argv[1], RTLD_NOW), "size_of_new");

			return kgc_init(NULL) || size_of_new(40) != 40;
		}
	EOF
	"$work/loader" "$work/plugin.so"
}

tap_check "make lib" make -s lib
tap_equal "libkgc.so exports each public function, and no other of kgc's" "$(public_functions)" \
	"$(symbols -D build/libkgc.so.0 | grep '^kgc_[a-z]')"
tap_equal "libkgc.a keeps all other names to itself" "kgc__process_host madvise " \
	"$(symbols -g build/libkgc.a | grep -vxF "$(public_functions)" | tr '\n' ' ')"
tap_equal "its symbols have a version" '' \
	"$(nm -D --defined-only build/libkgc.so.0 | grep ' kgc_' | grep -v @@KGC_)"
tap_equal "all of it may be used under MIT" '' "$(sources_without_mit)"

tap_check "without it, host=process says what to do" says 'link with -lkgc' first_program_runs
tap_check "a program links the archive" first_program_runs build/libkgc.a
tap_check "a static program links it" first_program_runs -static -Lbuild -lkgc
tap_check "a program links the shared library" first_program_runs $shared
tap_check "under valgrind it names the cause" says 'valgrind has no room' \
	valgrind -q --tool=none "$work/first"
tap_check "a plugin finds the archive's heap" plugin_joins
tap_check "Python's ctypes" timeout 120 python3 selftests/host/through_ctypes.py build/libkgc.so.0
tap_done
