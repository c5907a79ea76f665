// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitops.h>
#include <linux/sched.h>

#include "base/events.h"

void kgc_events_init(struct kgc_events *events)
{
	init_waitqueue_head(&events->driver_wait);
	init_waitqueue_head(&events->progress_wait);
}

void kgc_events_wake_driver(struct kgc_events *events)
{
	/* Litmus: sleeper. */
	if (wq_has_sleeper(&events->driver_wait))
		wake_up_all(&events->driver_wait);
}

void kgc_events_post(struct kgc_events *events, enum kgc_event event)
{
	if (!test_bit(event, &events->pending) && !test_and_set_bit(event, &events->pending))
		kgc_events_wake_driver(events);
}

bool kgc_events_take(struct kgc_events *events, enum kgc_event event)
{
	return test_bit(event, &events->pending) && test_and_clear_bit(event, &events->pending);
}

void kgc_events_note_progress(struct kgc_events *events)
{
	/* Pairs with the acquire in wait_in_turn(). Litmus: pacer_events. */
	atomic_fetch_inc_release(&events->progress);
	/* Litmus: sleeper. */
	if (wq_has_sleeper(&events->progress_wait))
		wake_up_all(&events->progress_wait);
}
