#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# samples/words.cpp.
. selftests/host/tap.sh

words=${KGC_BUILD:-build}/samples/words
text='The theory of the thing, and then: THE end.'

# The build for musl has no C++ compiler.
case $words in
*/musl/samples/words) exit 4 ;;
esac

tap_equal "counts under stress" "and 1 the 5 z 0" \
	"$(echo "$text" | KGC_OPTIONS=stress=10,verify "$words" the z And | xargs)"
tap_equal "no prefix" "usage: words PREFIX... <TEXT" "$("$words" 2>&1)"
tap_done
