// SPDX-License-Identifier: GPL-2.0
/*
 * Large buffers that are filled, used for a moment and dropped, as a server's are for I/O.
 */
#include <string.h>

#include "../heap/heap.h"

#define IN_FLIGHT	4

struct entry {
	HEAP_REF(unsigned char) buffer;
};

static uint64_t pass_through(struct entry *window, size_t bytes, long count)
{
	uint64_t sum = 0;

	for (long i = 0; i < count; i++) {
		unsigned char *buffer = heap_new_bytes(bytes);
		unsigned char *oldest = heap_load(&window[i % IN_FLIGHT].buffer);

		memset(buffer, i, bytes);
		sum += oldest ? oldest[bytes - 1] : 0;
		if (HEAP_IS_MANUAL)
			heap_free(oldest);
		heap_store(&window[i % IN_FLIGHT].buffer, buffer);
	}
	return sum;
}

int main(int argc, char **argv)
{
	struct entry *window;
	long bytes, count;
	uint64_t sum;

	bench_args(argc, argv);
	bytes = bench_arg("kib", 256, 1, 1 << 20) * 1024;
	count = bench_arg("total", 8192, 1, INT32_MAX) * MIB / bytes;
	bench_create_heap(256);

	window = heap_new_refs(IN_FLIGHT);
	pass_through(window, bytes, bench_warmup(count));
	bench_start();
	sum = pass_through(window, bytes, count);
	bench_stop();
	return bench_finish(count, sum);
}
