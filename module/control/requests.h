/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Asking the driver for a cycle, and waiting for it.
 *
 * Requests that are waiting merge into the strongest. The driver takes them up in turns, and
 * a ticket is the number of the turn that will serve a request.
 */
#ifndef KGC_CONTROL_REQUESTS_H
#define KGC_CONTROL_REQUESTS_H

#include "control/cycle_log.h"
#include "mutator/thread.h"

/* Each also serves those before it. */
enum kgc_request {
	KGC_REQUEST_NONE,
	KGC_REQUEST_MINOR,
	KGC_REQUEST_ROOM,	/* whichever cycle the policy would run next */
	KGC_REQUEST_FULL,
	KGC_REQUEST_SQUEEZE,	/* compact tightly */
	KGC_REQUEST_TRIM,	/* and give back all that can be */
	KGC_REQUEST_RELIEVE,	/* and answer reclaim, which has asked */
};

/**
 * struct kgc_requests - what has been asked of the driver
 * @heap: The heap.
 * @lock: Guards the next four.
 * @strongest: Of those that are waiting.
 * @ordinary: The same without %KGC_REQUEST_RELIEVE, which does less in a heap that shares pages.
 * @cause: Why that one was made.
 * @taken: How many turns the driver has begun.
 * @served: How many it has finished.
 * @wait: For the threads with tickets.
 */
struct kgc_requests {
	struct kgc_heap *heap;
	spinlock_t lock;	/* see above */
	enum kgc_request strongest;
	enum kgc_request ordinary;
	enum kgc_cause cause;
	u64 taken;
	u64 served;
	wait_queue_head_t wait;
};

void kgc_requests_init(struct kgc_requests *requests, struct kgc_heap *heap);

/* Returns the ticket of a cycle that starts after the call. Does not sleep. */
u64 kgc_request(struct kgc_requests *requests, enum kgc_request request, enum kgc_cause cause);
bool kgc_request_is_served(struct kgc_requests *requests, u64 ticket);

/* The calling thread does not hold its lock. */
int kgc_request_and_wait(struct kgc_requests *requests, struct kgc_thread *thread,
			 enum kgc_request request);

/* The driver brackets each turn with these. The second does nothing outside a turn. */
enum kgc_request kgc_requests_take(struct kgc_requests *requests, enum kgc_cause *cause,
				   enum kgc_request *ordinary);
void kgc_requests_finish(struct kgc_requests *requests);

static inline u64 kgc_requests_next_ticket(const struct kgc_requests *requests)
{
	return READ_ONCE(requests->taken) + 1;
}

static inline bool kgc_requests_are_waiting(const struct kgc_requests *requests)
{
	return READ_ONCE(requests->strongest) != KGC_REQUEST_NONE;
}

#endif /* KGC_CONTROL_REQUESTS_H */
