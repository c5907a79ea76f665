// SPDX-License-Identifier: GPL-2.0
#include <sched.h>

#include "soak.h"
#include "stepper.h"

#define STEPS_AT_A_HANDSHAKE	24
#define STEPS_IN_A_BURST	64
#define MOST_TRIES		200

/*
 * Once this much has outlasted a minor cycle, the policy starts a full one. Old garbage would
 * not do in so small a heap: stalls collect it first, with cycles that never give way.
 */
#define EXTERNAL_BYTES		(64L << 20)

struct soak {
	void (*step)(struct soaker *soaker);
	struct soaker soakers[SOAK_THREADS];
	int started;
	int stop;
};

size_t soak_heap_bytes(void)
{
	return scaled(6, 4) * MIB;
}

static int soak_rounds(void)
{
	return env_number("KGC_SOAK_ROUNDS", is_native() ? 3 : 1);
}

static void take_step(struct soak *soak, struct soaker *soaker)
{
	soak->step(soaker);
	soaker->steps++;
}

static void take_turns(struct soak *soak, int steps)
{
	for (int i = 0; i < steps; i++)
		take_step(soak, &soak->soakers[i % SOAK_THREADS]);
}

static void step_through_cycle(struct soak *soak, bool minor)
{
	struct stepper stepper;

	take_turns(soak, 10 * STEPS_AT_A_HANDSHAKE);
	stepper_start(&stepper, minor);
	do {
		take_turns(soak, STEPS_AT_A_HANDSHAKE);
	} while (stepper_next(&stepper));
	stepper_finish(&stepper);
}

static void *keep_stepping(void *arg)
{
	struct soak *soak = arg;
	int index = __atomic_fetch_add(&soak->started, 1, __ATOMIC_RELAXED);

	while (!read_count(&soak->stop)) {
		for (int i = 0; i < STEPS_IN_A_BURST; i++)
			take_step(soak, &soak->soakers[index]);
		/* With few CPUs, each handshake would otherwise last a time slice. */
		sched_yield();
	}
	return NULL;
}

/*
 * Stays in mid-barrier, and is late for the handshakes that begin old marking.
 * The others meanwhile fill the nursery, however the threads are scheduled.
 */
static void *delay_old_marking(void *stop)
{
	bool was_marking = false;

	while (!read_count(stop)) {
		struct kgc_thread_block *block = kgc__begin_synced();
		bool marking = block->log_mask & block->colours[KGC_OLD];
		bool beginning = block->flags & KGC_THREAD_LOG_STORED;

		hold_barrier(block);
		while (!kgc__armed(block) && !read_count(stop))
			usleep(100);
		if (!beginning)
			was_marking = marking;
		else if (marking && !was_marking)
			usleep(is_native() ? 20000 : 100000);
		kgc__end(block);
	}
	return NULL;
}

/* Old marking takes long on the list, and meanwhile the nursery runs short. */
static NOINLINE void overlap_old_marking(void)
{
	size_t length = soak_heap_bytes() / 3 / NODE_BYTES;
	struct node *list = new_list(length, 0);
	struct kgc_stats stats = heap_stats();
	uint64_t wanted = stats.overlapped_cycles + soak_rounds();
	int stop = 0;
	pthread_t delayer = start_thread(delay_old_marking, &stop);

	for (int tries = 0; stats.overlapped_cycles < wanted; stats = heap_stats()) {
		CHECK(tries++ < MOST_TRIES * soak_rounds());
		CHECK(!kgc_external(EXTERNAL_BYTES));
		collect_minor(1);
		make_garbage(soak_heap_bytes() / 2);
		CHECK(!kgc_external(-EXTERNAL_BYTES));
	}
	raise_count(&stop);
	join_thread(delayer);
	/* The cycle that ends that marking comes first. */
	collect_full(1);
	CHECK(list_intact(list, length));
}

static void run_soak(void (*step)(struct soaker *soaker), void *shared, bool in_full)
{
	uint64_t seed = env_number("KGC_SEED", 1);
	pthread_t threads[SOAK_THREADS];
	struct soak soak = { .step = step };

	CHECK(!kgc_pin(shared));
	for (int i = 0; i < SOAK_THREADS; i++)
		soak.soakers[i] = (struct soaker){ shared, i, next_random(&seed) * 3, 0 };

	if (in_full) {
		step_through_cycle(&soak, true);
		step_through_cycle(&soak, false);
	}

	take_turns(&soak, STEPS_IN_A_BURST);
	for (int i = 0; i < SOAK_THREADS; i++)
		threads[i] = start_thread(keep_stepping, &soak);
	for (int round = 0; round < soak_rounds(); round++) {
		collect_minor(2);
		CHECK(!(round % 2 ? kgc_trim() : kgc_collect()));
	}
	if (in_full)
		overlap_old_marking();
	raise_count(&soak.stop);
	for (int i = 0; i < SOAK_THREADS; i++)
		join_thread(threads[i]);
	CHECK(!kgc_unpin(shared));
}

void soak(void (*step)(struct soaker *soaker), void *shared)
{
	run_soak(step, shared, scaled(true, false));
}

void soak_unheld(void (*step)(struct soaker *soaker), void *shared)
{
	run_soak(step, shared, false);
}

void soak_in_full(void (*step)(struct soaker *soaker), void *shared)
{
	run_soak(step, shared, true);
}
