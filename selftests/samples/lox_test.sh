#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# samples/lox. A program in selftests/samples/lox/ says in comments what it must do:
# "// out: TEXT" and "// err: TEXT" for each line it prints, and "// status: N".
# shellcheck disable=SC2317 # tap_check calls the functions
. selftests/host/tap.sh

lox=${KGC_BUILD:-build}/samples/lox
programs=selftests/samples/lox
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# scaled NORMAL SLOW
scaled()
{
	if [ "${KGC_TEST_SLOW:-0}" = 1 ]; then echo "$2"; else echo "$1"; fi
}

# Sets want_out, want_err and want_status from a program's comments. Like much
# of this script it keeps to builtins, since a process is dear under emulation.
read_expectations()
{
	want_out='' want_err='' want_status=0
	while IFS= read -r line; do
		case $line in
		*'// out: '*)	want_out="$want_out${line#*// out: }|" ;;
		*'// err: '*)	want_err="$want_err${line#*// err: }|" ;;
		'// status: '*)	want_status=${line#*: } ;;
		esac
	done <"$1"
}

# Sets joined to a file's lines, each followed by a bar.
join_lines()
{
	joined=''
	while IFS= read -r line; do
		joined="$joined$line|"
	done <"$1"
}

# run OPTIONS ARG...: sets out, err and status.
run()
{
	options=$1
	shift
	KGC_OPTIONS=$options "$lox" "$@" >"$work/out" 2>"$work/err"
	status=$?
	join_lines "$work/out"
	out=$joined
	join_lines "$work/err"
	err=$joined
	printf 'status: %s\nstdout: %s\nstderr: %s\n' "$status" "$out" "$err"
}

# behaves OPTIONS PROGRAM
behaves()
{
	read_expectations "$2"
	run "$1" "$2"
	tap_compare "$want_status $want_out $want_err" "$status $out $err"
}

# moves OPTIONS SIZE ROUNDS: survivors.lox passes, and at least SIZE objects moved.
moves()
{
	echo "var size = $2; var rounds = $3;" | cat - "$programs/survivors.lox" >"$work/sized.lox"
	run "$1" --stats "$work/sized.lox"
	moved=${err% objects moved|}
	[ "$status $out" = "0 0|" ] && [ "${moved##* }" -ge "$2" ]
}

# frees OPTIONS COUNT GARBAGE: fewer than half of COUNT abandoned coroutines have stacks at once.
frees()
{
	echo "var count = $2; var garbage = $3;" | cat - "$programs/abandoned.lox" >"$work/sized.lox"
	run "$1" --stats "$work/sized.lox"
	most=${err#at most }
	[ "$status $out" = "0 0|" ] && [ "${most%% *}" -lt $(($2 / 2)) ]
}

# ends STATUS TEXT OPTIONS ARG...: lox exits with STATUS and says TEXT on stderr.
ends()
{
	want_status=$1 text=$2
	shift 2
	run "$@"
	[ "$status" = "$want_status" ] && [ "${err#*"$text"}" != "$err" ]
}

# fails SOURCE MESSAGE [OPTIONS]
fails()
{
	echo "$1" >"$work/case.lox"
	tap_check "$1" ends 70 "$2|[line 1] in " "${3:-}" "$work/case.lox"
}

# prints FORMAT OUTPUT [OPTIONS]: the source that printf makes of FORMAT succeeds.
prints()
{
	# shellcheck disable=SC2059
	printf "$1" >"$work/case.lox"
	run "${3:-}" "$work/case.lox"
	[ "$status $out" = "0 $2" ]
}

# nest COUNT BEFORE OPEN MIDDLE CLOSE AFTER: writes nested.lox, with 2^COUNT levels.
nest()
{
	count=$1 open=$3 close=$5
	while [ $((count -= 1)) -ge 0 ]; do
		open=$open$open close=$close$close
	done
	echo "$2$open$4$close$6" >"$work/nested.lox"
}

# too_deep BEFORE OPEN MIDDLE CLOSE AFTER
too_deep()
{
	nest "$(scaled 16 12)" "$@"
	tap_check "too deep: $1$2$2$3$4$4$5" ends 65 "Too deeply nested." '' "$work/nested.lox"
}

deep_enough()
{
	nest 10 'print ' '(1 + ' 0 ')' ';'
	run '' "$work/nested.lox"
	[ "$status $out" = "0 1024|" ]
}

for options in '' "stress=$(scaled 7 60),verify"; do
	for name in expressions statements closures classes coroutines interning; do
		tap_check "$name ${options:-normally}" behaves "$options" $programs/$name.lox
	done
done
for name in compile_errors trace coroutine_trace; do
	tap_check "$name" behaves '' $programs/$name.lox
done

tap_check "objects move in a small heap" moves max=4M 200 "$(scaled 400 250)"
tap_check "objects move under verify" moves max=4M,verify 200 "$(scaled 400 250)"
tap_check "objects move under stress" moves "stress=$(scaled 20 50)" "$(scaled 10 4)" 3
tap_check "abandoned coroutines are freed" frees max=4M,verify 400 1000
tap_check "abandoned coroutines are freed under stress" frees stress=30,verify "$(scaled 200 100)" 0

fails 'print a;' "Undefined variable 'a'."
fails 'class A {} A().b();' "Undefined property 'b'."
fails 'fun f(a) {} f();' 'Expected 1 arguments but got 0.'
fails 'fun f() { f(); } f();' 'Stack overflow.'
fails 'class A {} var a; for (;;) { var b = A(); b.a = a; a = b; }' 'Out of memory.' max=4M
too_deep 'print ' '(' 1 ')' ';'

# Nothing that follows depends on the kernel.
[ "$(scaled all few)" = all ] || tap_done

fails 'var s = "s"; for (;;) s = s + s;' 'Out of memory.' max=4M
fails 'a = 1;' "Undefined variable 'a'."
fails '"a" + 1;' 'Operands must be two numbers or two strings.'
fails '1 < nil;' 'Operands must be numbers.'
fails '"a"();' 'Can only call functions and classes.'
fails 'class A {} A(1);' 'Expected 0 arguments but got 1.'
fails 'clock(1);' 'Expected 0 arguments but got 1.'
fails 'yield(1);' 'Can only yield in a coroutine.'
fails 'coroutine(1);' 'A coroutine needs a function.'
fails 'isDone(clock);' 'Operand must be a coroutine.'
fails 'fun f() {} coroutine(f)(1);' 'Expected 0 arguments but got 1.'
fails 'fun f(a) {} var c = coroutine(f); c(1); c(2);' 'The coroutine is done.'
fails 'fun f(c) { c(c); } var c = coroutine(f); c(c);' 'The coroutine is running.'
fails 'fun f(a) { f(a); } coroutine(f)(1);' 'Stack overflow.'
fails 'fun f(a) { coroutine(f)(a); } f(1);' 'Stack overflow.'
fails 'nil.a;' 'Only instances have properties.'
fails 'class A {} A.a = 1;' 'Only instances have fields.'
fails 'class A < clock {}' 'Superclass must be a class.'
fails 'class A {} class B < A { b() { super.b(); } } B().b();' "Undefined property 'b'."

too_deep '' '-' 1 '' ';'
too_deep '' '' 1 '+1' ';'
too_deep '' '' a '.b()' ';'
too_deep '' 'a=' 1 '' ';'
too_deep '' '{' '' '}' ''
too_deep '' 'if(a)' 'a;' '' ''
too_deep '' 'class A{a(){' '' '}}' ''
tap_check "a thousand levels compile" deep_enough

# Some 16 MiB of distinct strings, in a heap of 4.
tap_check "the intern table keeps no string alive" prints \
	'var s = ""; for (var i = 0; i < 2000; i = i + 1) s = s + "12345678"; print 1;' '1|' max=4M
tap_check "a byte order mark and CRLF" prints '\357\273\277print "a\r\nb"; // c\r\nprint 1;' 'a|b|1|'
tap_check "CR alone ends a comment" prints '// c\rprint 1;\r' '1|'
tap_check "#! and a no-break space" prints '#!/bin/lox\n\302\240print 1;' '1|'
tap_check "an empty file" prints '' ''
printf '\377\376p\000r\000' >"$work/wide.lox"
tap_check "UTF-16 is refused by name" ends 65 UTF-16 '' "$work/wide.lox"
tap_check "a missing file" ends 74 "$work/none: No such file" '' "$work/none"
tap_check "no file" ends 64 usage: ''
tap_done
