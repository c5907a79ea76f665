// SPDX-License-Identifier: GPL-2.0
#include "raw.h"
#include "stepper.h"

static void *hold_next_handshake(void *arg)
{
	struct kgc_thread_block *block = kgc__begin_synced();
	struct stepper *stepper = arg;
	int number = stepper->holders + 1;

	hold_barrier(block);
	stepper->holder_id = gettid();
	raise_count(&stepper->holders);
	while (!kgc__armed(block) && !read_count(&stepper->ended))
		usleep(100);
	raise_count(&stepper->reached);
	wait_for_count(&stepper->released, number);
	kgc__end(block);
	kgc_poll();
	return NULL;
}

static void add_holder(struct stepper *stepper)
{
	int number = stepper->holders + 1;

	stepper->holder = start_thread(hold_next_handshake, stepper);
	wait_for_count(&stepper->holders, number);
}

static void *run_cycle(void *arg)
{
	struct stepper *stepper = arg;

	CHECK(!(stepper->minor ? kgc_collect_minor() : kgc_collect()));
	raise_count(&stepper->ended);
	return NULL;
}

void stepper_start(struct stepper *stepper, bool minor)
{
	*stepper = (struct stepper){ .minor = minor };
	add_holder(stepper);
	stepper->caller = start_thread(run_cycle, stepper);
	wait_for_count(&stepper->reached, 1);
	/* The collector also shakes hands between cycles, but without this flag. */
	for (kgc_poll(); !(own_block()->flags & KGC_THREAD_LOG_STORED); kgc_poll())
		CHECK(stepper_next(stepper));
}

void stepper_release(struct stepper *stepper)
{
	raise_count(&stepper->released);
}

bool stepper_next(struct stepper *stepper)
{
	pthread_t previous = stepper->holder;

	add_holder(stepper);
	stepper_release(stepper);
	join_thread(previous);
	wait_for_count(&stepper->reached, stepper->holders);
	return !read_count(&stepper->ended);
}

void stepper_finish(struct stepper *stepper)
{
	stepper_release(stepper);
	join_thread(stepper->holder);
	join_thread(stepper->caller);
}
