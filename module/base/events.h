/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * How the lower layers get the attention of those above, which they may not call.
 *
 * An event is a flag for the driver, which nobody waits on. Progress is a count for
 * stalled threads, which look for memory again each time that it changes.
 */
#ifndef KGC_BASE_EVENTS_H
#define KGC_BASE_EVENTS_H

#include <linux/atomic.h>
#include <linux/wait.h>

enum kgc_event {
	KGC_EVENT_REAP,		/* threads or members may have exited */
	KGC_EVENT_POOL,		/* the pool is running low */
	KGC_EVENT_LIMITS,	/* a limit has changed */
	KGC_EVENT_FORK,		/* a thread wants a copy of the heap */
	KGC_EVENT_WROTE,	/* the program has changed its heap since the last tick */
};

/**
 * struct kgc_events - a heap's flags and wait queues
 * @pending: A bit for each &enum kgc_event that the driver has yet to see to.
 * @driver_wait: Where the driver sleeps between cycles.
 * @progress: Counts the times that memory was freed, a job opened or a cycle ended.
 * @progress_wait: For changes of that.
 */
struct kgc_events {
	unsigned long pending;
	wait_queue_head_t driver_wait;
	atomic_t progress ____cacheline_aligned;
	wait_queue_head_t progress_wait;
};

void kgc_events_init(struct kgc_events *events);
void kgc_events_wake_driver(struct kgc_events *events);
void kgc_events_post(struct kgc_events *events, enum kgc_event event);

/* Returns whether @event was pending, which it no longer is. */
bool kgc_events_take(struct kgc_events *events, enum kgc_event event);

void kgc_events_note_progress(struct kgc_events *events);

#endif /* KGC_BASE_EVENTS_H */
