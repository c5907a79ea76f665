// SPDX-License-Identifier: GPL-2.0
#include "stepper.h"

static void add_holder(struct stepper *stepper)
{
	stepper->hold = new_hold(&stepper->ended);
	stepper->holder_id = stepper->hold->id;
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
	wait_for_count(&stepper->hold->reached, 1);
	/* The collector also shakes hands between cycles, but takes no roots then. */
	for (kgc_poll(); !is_taking_roots(); kgc_poll())
		CHECK(stepper_next(stepper));
}

void stepper_release(struct stepper *stepper)
{
	raise_count(&stepper->hold->released);
}

bool stepper_next(struct stepper *stepper)
{
	struct hold *previous = stepper->hold;

	add_holder(stepper);
	end_hold(previous);
	wait_for_count(&stepper->hold->reached, 1);
	return !read_count(&stepper->ended);
}

void stepper_finish(struct stepper *stepper)
{
	end_hold(stepper->hold);
	join_thread(stepper->caller);
}
