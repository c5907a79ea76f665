// SPDX-License-Identifier: GPL-2.0
/*
 * A window of messages: each push overwrites the oldest buffer, and is timed.
 * Every object survives the nursery, and then dies.
 */
#include <string.h>

#include "../heap/heap.h"

#define BUFFER_BYTES	1024

/* A prime, so that a buffer differs from the one that it replaces. */
#define FILL_VALUES	251

struct entry {
	HEAP_REF(unsigned char) buffer;
};

static long buffers, pushed;

static void push(struct entry *ring)
{
	unsigned char *buffer = heap_new_bytes(BUFFER_BYTES);
	struct entry *entry = &ring[pushed % buffers];

	memset(buffer, pushed++ % FILL_VALUES, BUFFER_BYTES);
	if (HEAP_IS_MANUAL)
		heap_free(heap_load(&entry->buffer));
	heap_store(&entry->buffer, buffer);
}

static void push_timed(struct entry *ring, float *latencies_ns, long pushes)
{
	int64_t now = bench_now_ns();

	for (long i = 0; i < pushes; i++) {
		int64_t began = now;

		push(ring);
		now = bench_now_ns();
		latencies_ns[i] = now - began;
	}
}

static uint64_t check_ring(struct entry *ring)
{
	uint64_t sum = 0;

	for (long i = pushed - buffers; i < pushed; i++) {
		unsigned char *buffer = heap_load(&ring[i % buffers].buffer);

		bench_check(buffer[0] == i % FILL_VALUES &&
			    !memcmp(buffer, buffer + 1, BUFFER_BYTES - 1), "a buffer is damaged");
		sum += buffer[0];
	}
	return sum;
}

int main(int argc, char **argv)
{
	struct entry *ring;
	float *latencies_ns;
	long pushes;

	bench_args(argc, argv);
	buffers = bench_arg("buffers", 200000, 1, INT32_MAX);
	pushes = bench_arg("pushes", 1000000, 1, INT32_MAX);
	bench_create_heap(512);

	latencies_ns = bench_table(pushes, sizeof(*latencies_ns));
	ring = heap_new_refs(buffers);
	while (pushed < buffers)
		push(ring);
	push_timed(ring, latencies_ns, bench_warmup(pushes));
	bench_start();
	push_timed(ring, latencies_ns, pushes);
	bench_stop();
	bench_report_latency(latencies_ns, pushes);
	return bench_finish(pushes, check_ring(ring));
}
