// SPDX-License-Identifier: GPL-2.0
#include "hold.h"

static bool is_called_off(const struct hold *hold)
{
	return read_count(&hold->released) || (hold->ended && read_count(hold->ended));
}

static void *stay_busy(void *arg)
{
	struct kgc_thread_block *block = kgc__begin_synced();
	struct hold *hold = arg;

	hold_barrier(block);
	hold->id = gettid();
	hold->sequence = block->sequence;
	raise_count(&hold->in_place);
	while (!kgc__armed(block) && !is_called_off(hold))
		usleep(100);
	raise_count(&hold->reached);
	wait_for_count(&hold->released, 1);
	kgc__end(block);
	kgc_poll();
	return NULL;
}

struct hold *new_hold(const int *ended)
{
	struct hold *hold = calloc(1, sizeof(*hold));

	CHECK(hold);
	hold->ended = ended;
	hold->thread = start_thread(stay_busy, hold);
	wait_for_count(&hold->in_place, 1);
	return hold;
}

void end_hold(struct hold *hold)
{
	raise_count(&hold->released);
	join_thread(hold->thread);
	free(hold);
}
