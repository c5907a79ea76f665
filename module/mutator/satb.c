// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mutator/satb.h"

/* The queue is long at this size, plus this share of the memory in use. */
#define MIN_LONG_BYTES	SZ_1M
#define LONG_SHARE	32

void kgc_satb_init(struct kgc_satb *satb, struct kgc_heap *heap)
{
	satb->heap = heap;
	kgc_worklist_init(&satb->newer);
	kgc_worklist_init(&satb->due);
}

void kgc_satb_discard(struct kgc_satb *satb)
{
	kgc_worklist_empty(&satb->heap->chunks, &satb->newer);
	kgc_worklist_empty(&satb->heap->chunks, &satb->due);
}

/* The threads bound it: they wait while the queue is long before they fill a buffer again. */
bool kgc_satb_add(struct kgc_satb *satb, const u64 *refs, size_t count)
{
	return kgc_worklist_add(&satb->heap->chunks, &satb->newer, refs, count, SIZE_MAX) == count;
}

int kgc_satb_take_buffer(struct kgc_satb *satb, struct kgc_thread *thread)
{
	size_t count = min_t(size_t, READ_ONCE(thread->block->log_count), KGC_SATB_CAPACITY);

	lockdep_assert_held(&thread->lock);
	if (!count)
		return 0;
	if (thread->phase.log_mask &&
	    !kgc_satb_add(satb, (void *)thread->block + KGC_SATB_OFFSET, count))
		return -ENOMEM;
	WRITE_ONCE(thread->block->log_count, 0);
	return 0;
}

bool kgc_satb_is_long(const struct kgc_satb *satb)
{
	return kgc_worklist_bytes(&satb->newer) + kgc_worklist_bytes(&satb->due) >
	       MIN_LONG_BYTES + kgc_space_used(&satb->heap->space) / LONG_SHARE;
}
