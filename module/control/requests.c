// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "control/requests.h"

void kgc_requests_init(struct kgc_requests *requests, struct kgc_heap *heap)
{
	requests->heap = heap;
	spin_lock_init(&requests->lock);
	init_waitqueue_head(&requests->wait);
}

u64 kgc_request(struct kgc_requests *requests, enum kgc_request request, enum kgc_cause cause)
{
	u64 ticket;

	spin_lock(&requests->lock);
	if (request > requests->strongest) {
		requests->cause = cause;
		WRITE_ONCE(requests->strongest, request);
	}
	if (request != KGC_REQUEST_RELIEVE)
		requests->ordinary = max(requests->ordinary, request);
	ticket = kgc_requests_next_ticket(requests);
	spin_unlock(&requests->lock);
	kgc_events_wake_driver(&requests->heap->events);
	return ticket;
}

bool kgc_request_is_served(struct kgc_requests *requests, u64 ticket)
{
	/* Pairs with the release in kgc_requests_finish(). Litmus: request_served. */
	return smp_load_acquire(&requests->served) >= ticket;
}

int kgc_request_and_wait(struct kgc_requests *requests, struct kgc_thread *thread,
			 enum kgc_request request)
{
	struct kgc_restart *restart = &thread->restart;
	u64 ticket;
	int err;

	WRITE_ONCE(thread->waiting, true);
	ticket = restart->request == request ? restart->ticket :
		 kgc_request(requests, request, KGC_CAUSE_REQUEST);
	err = wait_event_interruptible(requests->wait, kgc_request_is_served(requests, ticket) ||
				       kgc_heap_error(requests->heap));
	WRITE_ONCE(thread->waiting, false);
	*restart = (struct kgc_restart){ .request = err ? request : 0, .ticket = ticket };
	return err ? -ERESTARTNOINTR : kgc_heap_error(requests->heap);
}

enum kgc_request kgc_requests_take(struct kgc_requests *requests, enum kgc_cause *cause,
				   enum kgc_request *ordinary)
{
	enum kgc_request request;

	spin_lock(&requests->lock);
	request = requests->strongest;
	*cause = requests->cause;
	*ordinary = requests->ordinary;
	requests->ordinary = KGC_REQUEST_NONE;
	WRITE_ONCE(requests->strongest, KGC_REQUEST_NONE);
	WRITE_ONCE(requests->taken, requests->taken + 1);
	spin_unlock(&requests->lock);
	return request;
}

void kgc_requests_finish(struct kgc_requests *requests)
{
	if (requests->served == requests->taken)
		return;
	/* Pairs with the acquire in kgc_request_is_served(). Litmus: request_served. */
	smp_store_release(&requests->served, requests->taken);
	wake_up_all(&requests->wait);
	kgc_events_note_progress(&requests->heap->events);
}
