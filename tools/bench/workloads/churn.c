// SPDX-License-Identifier: GPL-2.0
/*
 * A server's heap: an array of chains. A request walks a random chain and builds
 * a new one, which replaces it one time in eight. Requests are timed in batches.
 *
 * Busy threads share out the chains and the batches. Sleepers each hold a chain
 * on their stack. With a rate, batches arrive on a timetable, so many a second
 * for each thread, and each is timed from its arrival.
 */
#include <pthread.h>

#include "../heap/heap.h"

#define CHAIN_ITEMS	8
#define BATCH_REQUESTS	16
#define REPLACE_ONE_IN	8
#define SAMPLE_BATCHES	1024

struct item {
	HEAP_REF(struct item) next;
	uint64_t chain;
	uint64_t stamp;
	uint64_t position;
};

HEAP_DEFINE_TYPE(item_type, struct item, next);

struct head {
	HEAP_REF(struct item) first;
};

struct server {
	uint64_t requests;
	uint64_t stamp_sum;	/* of its chains; a lost store would leave it wrong */
};

static long threads, sleepers, rate, chains_each, batches_each, timed_batches_each;
static struct head *heads;
static struct server *servers;
static float *latencies_ns;
static pthread_barrier_t sleepers_barrier;

static struct item *new_item(struct item *next, uint64_t chain, uint64_t stamp, uint64_t position)
{
#ifdef heap_try_make
	return heap_checked(heap_try_make(item_type, { next }, chain, stamp, position));
#else
	struct item *item = heap_new(&item_type);

	heap_store(&item->next, next);
	item->chain = chain;
	item->stamp = stamp;
	item->position = position;
	return item;
#endif
}

static struct item *build_chain(uint64_t chain, uint64_t stamp)
{
	struct item *first = NULL;

	for (long position = CHAIN_ITEMS - 1; position >= 0; position--)
		first = new_item(first, chain, stamp, position);
	return first;
}

/* Returns the chain's stamp. */
static uint64_t walk_chain(struct item *item, uint64_t chain)
{
	uint64_t stamp = item->stamp, position = 0, wrong = 0;

	for (; item; item = heap_load(&item->next))
		wrong |= (item->chain ^ chain) | (item->stamp ^ stamp) |
			 (item->position ^ position++);
	bench_check(!wrong && position == CHAIN_ITEMS, "a chain is damaged");
	return stamp;
}

static void free_chain(struct item *item)
{
	while (HEAP_IS_MANUAL && item) {
		struct item *next = heap_load(&item->next);

		heap_free(item);
		item = next;
	}
}

static void serve_request(struct server *server, long index)
{
	uint64_t random = bench_mix(++server->requests * threads + index);
	long chain = index * chains_each + bench_below(random, chains_each);
	struct item *old = heap_load(&heads[chain].first);
	uint64_t old_stamp = walk_chain(old, chain);
	struct item *fresh = build_chain(chain, random);

	if (random % REPLACE_ONE_IN) {
		free_chain(fresh);
		return;
	}
	heap_store(&heads[chain].first, fresh);
	server->stamp_sum += random - old_stamp;
	free_chain(old);
}

static void serve(long index)
{
	struct server server = servers[index];
	int64_t opened = bench_now_ns(), now = opened;

	for (long batch = 0; batch < batches_each; batch++) {
		int64_t arrival = rate ? opened + batch * 1000000000 / rate : now;

		while (now < arrival)
			now = bench_now_ns();
		if (!index && batch % SAMPLE_BATCHES == 0)
			heap_sample();
		for (int i = 0; i < BATCH_REQUESTS; i++)
			serve_request(&server, index);
		now = bench_now_ns();
		latencies_ns[index * batches_each + batch] = now - arrival;
	}
	servers[index] = server;
}

static void serve_or_sleep(long index)
{
	struct item *held = build_chain(index, index);

	pthread_barrier_wait(&sleepers_barrier);
	if (!index) {
		batches_each = bench_warmup(timed_batches_each);
		bench_parallel(threads, serve);
		batches_each = timed_batches_each;
		bench_start();
		bench_parallel(threads, serve);
		bench_stop();
	}
	pthread_barrier_wait(&sleepers_barrier);
	walk_chain(held, index);
	free_chain(held);
}

static uint64_t check_chains(void)
{
	uint64_t found = 0, expected = 0;

	for (long chain = 0; chain < threads * chains_each; chain++)
		found += walk_chain(heap_load(&heads[chain].first), chain);
	for (long i = 0; i < threads; i++)
		expected += servers[i].stamp_sum;
	bench_check(found == expected, "a replacement was lost");
	return found;
}

int main(int argc, char **argv)
{
	long batches;

	bench_args(argc, argv);
	threads = bench_arg("threads", 1, 1, 1024);
	sleepers = bench_arg("sleepers", 0, 0, 30000);
	chains_each = bench_arg("chains", 500000, threads, INT32_MAX) / threads;
	timed_batches_each = bench_arg("batches", 500000, threads, INT32_MAX) / threads;
	rate = bench_arg("rate", 0, 0, 1000000000);
	bench_create_heap(400);

	batches = threads * timed_batches_each;
	latencies_ns = bench_table(batches, sizeof(*latencies_ns));
	servers = bench_table(threads, sizeof(*servers));
	heads = heap_new_refs(threads * chains_each);
	heap_share(heads);
	for (long chain = 0; chain < threads * chains_each; chain++)
		heap_store(&heads[chain].first, build_chain(chain, 0));

	pthread_barrier_init(&sleepers_barrier, NULL, 1 + sleepers);
	bench_parallel(1 + sleepers, serve_or_sleep);
	bench_report_latency(latencies_ns, batches);
	return bench_finish(batches * BATCH_REQUESTS * CHAIN_ITEMS, check_chains());
}
