#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# samples/cache with Redis's own clients, on the native build.
# shellcheck disable=SC2317 # tap_check calls the functions
. selftests/host/tap.sh

tools/need redis-tools >&2 && make -s build/samples/cache >&2 || exit 1
exec 3< <(exec tools/kgc-native -- build/samples/cache --port 0 --maxmemory 16mb)
server=$!
trap 'kill $server' EXIT
read -r banner <&3 || exit 1
port=${banner##*:}

cli()
{
	timeout 60 redis-cli -h 127.0.0.1 -p "$port" "$@"
}

binary_value_survives()
{
	cli -x set binary <build/samples/cache &&
		cli get binary | head -c -1 | cmp - build/samples/cache
}

# It stops at the first error that the server replies with.
benchmark()
{
	timeout 120 redis-benchmark -h 127.0.0.1 -p "$port" -q -n 10000 -c 20 -P 16 -d 200 \
		-r 100000 -t ping,set,get,incr,mset
}

memory_returns()
{
	local deadline=$((SECONDS + 60))

	cli flushall
	until (($(cli info | tr -d '\r' | sed -n 's/^kgc_committed://p') <= 4 << 20)); do
		((SECONDS < deadline)) || return
		sleep 0.2
	done
}

tap_equal "redis-cli runs commands" "PONG OK 2 2 1 0" \
	"$(printf '%s\n' ping 'set a 1' 'incr a' 'get a' 'del a' dbsize | cli | xargs)"
tap_check "a binary value survives" binary_value_survives
tap_equal "redis-cli --pipe loads keys" "errors: 0, replies: 1000" \
	"$(seq -f 'SET %g x' 1000 | cli --pipe | tail -1)"
tap_check "redis-benchmark runs" benchmark
tap_check "memory goes back after FLUSHALL" memory_returns
tap_done
