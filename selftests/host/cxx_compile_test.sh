#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# <kgc.hpp> under each compiler and standard. The guests run cxx_test as g++ builds it for C++17,
# so here it runs as clang++ builds it for C++20.

# Functions are called through tap_check, and compiler commands split on purpose.
# shellcheck disable=SC2317,SC2086
# shellcheck source=selftests/host/tap.sh
. selftests/host/tap.sh

tools/need gcc g++ clang libc6-dev >&2 || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
strict='-Wall -Wextra -Wshadow -Wundef -Werror -Iuapi -Iselftests'
refused=selftests/cxx/refused.cpp

# The rest of the file compiles, and each line with a comment fails with that text.
refuses()
{
	grep -v '	// ' $refused | $cxx $strict -fsyntax-only -x c++ - || return
	! $cxx -Iuapi -fsyntax-only $refused 2>"$work/raw" || return
	# The compilers quote the source, comments included.
	grep -v '// ' "$work/raw" >"$work/errors"
	! grep -n '	// ' $refused | while IFS= read -r line; do
		grep -q "^$refused:${line%%:*}:" "$work/errors" &&
			grep -qF -- "${line##*// }" "$work/errors" || echo "not refused: $line"
	done | grep .
}

cases_pass()
{
	for part in child heap support; do
		gcc -O2 -D_GNU_SOURCE -Iuapi -c selftests/lib/$part.c -o "$work/$part.o" || return
	done
	$cxx -O2 $strict selftests/cxx/cxx_test.cpp selftests/cxx/objects.cpp \
		selftests/cxx/pointers.cpp selftests/cxx/vectors.cpp "$work"/*.o -pthread \
		-o "$work/cases" && tools/kgc-native -- "$work/cases"
}

fails_without_exceptions()
{
	echo 'int main() { KGC_DEFINE_TYPE(type, int); kgc::make<int>(); }' |
		$cxx -O2 $strict -include kgc.hpp -fno-exceptions -fno-rtti -x c++ - -pthread \
			-o "$work/no_heap" || return
	"$work/no_heap" 2>&1 | grep 'fatal: kgc has no heap'
}

for standard in c++17 c++20; do
	cxx="g++ -std=$standard"
	tap_check "$cxx: mistakes do not compile" refuses
	cxx="clang++ -std=$standard -ferror-limit=0"
	tap_check "${cxx% *}: mistakes do not compile" refuses
done

cxx='clang++ -std=c++20'
tap_check "$cxx: the cases pass" cases_pass
cxx='g++ -std=c++20'
tap_check "$cxx: without exceptions a failure aborts" fails_without_exceptions
tap_done
