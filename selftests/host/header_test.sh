#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# The header under each compiler and language: what compiles, what must not, and
# what a load and a new pair cost.

# Functions are called through tap_check, and compiler commands split on purpose.
# shellcheck disable=SC2317,SC2086
# shellcheck source=selftests/host/tap.sh
. selftests/host/tap.sh

tools/need gcc g++ clang binutils libc6-dev >&2 || exit
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
strict='-Wall -Wextra -Wshadow -Wundef -Werror'

# program DECLARATION STATEMENT
program()
{
	cat <<-EOF
		#include <kgc.h>
		struct node { KGC_REF(struct node) next; KGC_WEAK(struct node) weak; long n; };
		KGC_DEFINE_TYPE(node_type, struct node, next, weak);
		$1
		struct node *use(struct node *a, struct node *b) { $2; return b; }
	EOF
}

compiles()
{
	program "$1" "$2" | $cc -Iuapi -fsyntax-only $3 -
}

refused()
{
	! compiles "$@"
}

# Two translation units, with no feature macro and no library.
first_program_runs()
{
	program '' 'kgc_store(&a->next, kgc_load(&b->next))' >"$work/second.c"
	$cc $strict ${1-} -O2 -Iuapi samples/first.c "$work/second.c" -pthread -o "$work/first" &&
		tools/kgc-native -- "$work/first"
}

# load_takes_at_most COUNT OPTIONS: in a loop, where the TLS offset is in a register.
# The count runs from the top of the loop to the branch to the slow path.
load_takes_at_most()
{
	program 'void follow(struct node *a) __asm__("follow");
		 void follow(struct node *a) { for (;;) kgc_keep_alive(kgc_load(&a->next)); }' '' |
		$cc -O2 -Iuapi $2 -c - -o "$work/load.o" || return
	objdump -d --no-show-raw-insn --disassemble=follow "$work/load.o" | awk -v most="$1" '
		$1 !~ /^[0-9a-f]+:$/ { next }
		{ print; number[$1] = ++count }
		$2 ~ /^j/ && $2 != "jmp" && !branch { branch = count }
		$2 ~ /^j/ && ($3 ":") in number && !top { top = number[$3 ":"] }
		END { exit !(top && branch > top && branch - top < most) }'
}

# pair_takes_at_most COUNT: on the fast path, which comes first, without the frame and the return.
pair_takes_at_most()
{
	$cc $strict -O2 -Iuapi -c - -o "$work/pair.o" <<-EOF || return
		#ifdef __cplusplus
		#include <kgc.hpp>
		struct pair { kgc::ref<pair> left, right; };
		#define MAKE(a, b) kgc::make<pair>(a, b)
		#else
		#include <kgc.h>
		struct pair { KGC_REF(struct pair) left; KGC_REF(struct pair) right; };
		#define MAKE(a, b) KGC_MAKE(pair_type, .left = { a }, .right = { b })
		#endif
		KGC_DEFINE_TYPE(pair_type, struct pair, left, right);
		struct pair *join(struct pair *a, struct pair *b) __asm__("join");
		struct pair *join(struct pair *a, struct pair *b) { return MAKE(a, b); }
	EOF
	objdump -d --no-show-raw-insn --disassemble=join "$work/pair.o" | awk -v most="$1" '
		$1 !~ /^[0-9a-f]+:$/ || $2 ~ /^(push|pop)/ || /,%rsp$/ { next }
		$2 ~ /^ret/ { exit }
		{ print; count++; fetched += $2 ~ /^prefetch/ }
		END { exit !(fetched && count <= most) }'
}

# runs OPTIONS, with the program on the standard input.
runs()
{
	$cc $strict $1 -Iuapi - -pthread -o "$work/made" && tools/kgc-native -- "$work/made"
}

padding_is_zero()
{
	runs "$1" <<-EOF
		#ifdef __cplusplus
		#include <kgc.hpp>
		struct cell { kgc::ref<cell> rest; char letter; };
		#define MAKE(a, b) kgc::make<cell>(a, b)
		#else
		#include <kgc.h>
		struct cell { KGC_REF(struct cell) rest; char letter; };
		#define MAKE(a, b) KGC_MAKE(cell_type, .rest = { a }, .letter = b)
		#endif
		KGC_DEFINE_TYPE(cell_type, struct cell, rest);
		static __attribute__((noinline)) void soil_stack(void)
		{
			for (volatile char bytes[1024], *at = bytes; at < bytes + 1024; at++)
				*at = 1;
		}
		static __attribute__((noinline)) struct cell *make(struct cell *rest, char letter)
		{
			return MAKE(rest, letter);
		}
		int main(int argc, char **argv)
		{
			struct cell *list = NULL;
			long word = kgc_init(NULL);

			for (int i = 0; i < 2 && !word; i++) {
				soil_stack();
				list = make(list, (char)(argv[argc] != NULL));
				memcpy(&word, (char *)list + 8, 8);
			}
			return word != 0;
		}
	EOF
}

forgotten_ref_is_found()
{
	KGC_OPTIONS=verify runs -O2 2>&1 <<-EOF | grep 'the type has no slot there'
		#include <kgc.hpp>
		struct pair { kgc::ref<pair> left, right; };
		KGC_DEFINE_TYPE(pair_type, pair, left);
		int main()
		{
			if (kgc_init(NULL))
				return 1;
			kgc::root<pair> root = kgc::make<pair>(nullptr, kgc::make<pair>());
			return kgc_collect();
		}
	EOF
}

for cc in 'gcc -std=c11 -x c' 'clang -std=c11 -x c' \
	  'g++ -std=c++17 -x c++' 'clang++ -std=c++17 -x c++'; do
	name=${cc%% *}
	tap_check "$name: the first program runs" first_program_runs
	tap_check "$name: helpers compile" compiles 'KGC_DEFINE_TYPE(t, struct node, next);' \
		'b = kgc_load(&a->next); kgc_store(&a->next, b)' "$strict"
	tap_check "$name: a slot cannot be read" refused '' 'b = a->next'
	tap_check "$name: a slot cannot be followed" refused '' 'b->n = a->next->n'
	tap_check "$name: a slot cannot be assigned" refused '' 'a->next = b'
	tap_check "$name: a slot cannot be copied" refused '' 'a->next = b->next'
	tap_check "$name: a struct with a slot cannot be assigned" refused '' '*a = *b'
	tap_check "$name: a weak slot is not a strong one" refused '' 'b = kgc_load(&a->weak)'
	tap_check "$name: a store checks the type" refused '' 'kgc_store(&a->next, &b->n)' -Werror
	tap_check "$name: a type names only slots" refused 'KGC_DEFINE_TYPE(t, struct node, n);' ''
	tap_check "$name: a type may be aligned to 16" compiles \
		'struct w { char c; } __attribute__((aligned(16))); KGC_DEFINE_TYPE(t, struct w);' ''
	tap_check "$name: a type cannot be aligned to 32" refused \
		'struct w { char c; } __attribute__((aligned(32))); KGC_DEFINE_TYPE(t, struct w);' ''
	tap_check "$name: a load takes 5 instructions in a program" load_takes_at_most 5 -fPIE
	tap_check "$name: a load takes 5 instructions in a library with static TLS" \
		load_takes_at_most 5 '-fPIC -DKGC_STATIC_TLS'
	tap_check "$name: a pair is made in 30 instructions" pair_takes_at_most 30
	for level in -O0 -O2; do
		tap_check "$name $level: an object is made with no garbage" padding_is_zero $level
	done
	[ "${name%++}" = "$name" ] ||
		tap_check "$name: verify finds a ref that the type leaves out" forgotten_ref_is_found
	tap_check "$name: the first program runs when compiled for a library" \
		first_program_runs -fPIC
done

for cc in 'gcc -std=c11 -x c' 'clang -std=c11 -x c'; do
	name=${cc%% *}
	tap_check "$name: KGC_MAKE() nests" compiles '' \
		'b = KGC_MAKE(node_type, .next = { KGC_MAKE(node_type, .weak = { a }) })' \
		"$strict -pedantic"
	tap_check "$name: KGC_MAKE() checks a slot's type" refused '' \
		'b = KGC_MAKE(node_type, .next = { &a->n })' -Werror
	tap_check "$name: KGC_MAKE() gives a typed pointer" refused '' \
		'long *n = KGC_MAKE(node_type, .n = 1)' -Werror
done
tap_done
