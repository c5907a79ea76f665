// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "control/collector.h"
#include "control/reap.h"

static void reap_member(struct kgc_collector *gc, struct kgc_member *member)
{
	long external = atomic_long_read(&member->external);

	kgc_queues_remove_all(&gc->queues, member);
	kgc_external_add(&gc->pacer.external,
			 -clamp_t(long, external, -KGC_MAX_EXTERNAL_BYTES, KGC_MAX_EXTERNAL_BYTES));
	kgc_member_destroy(member);
	gc->roots.sweeps++;
	/* An idle heap is to learn that there may be new garbage. */
	kgc_events_post(&gc->heap.events, KGC_EVENT_WROTE);
}

void kgc_reap(struct kgc_collector *gc)
{
	struct kgc_member *member;

	while ((member = kgc_members_take_dead(&gc->members))) {
		reap_member(gc, member);
		cond_resched();
	}
	while ((member = kgc_members_next(&gc->members, member)))
		gc->roots.sweeps += kgc_pins_sweep(&member->pins);
}
