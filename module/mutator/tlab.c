// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mutator/tlab.h"

#define MIN_TLAB_BYTES	SZ_4K

/* A thread that left most of its TLAB unused gets one this many times smaller. */
#define SHRINK_FACTOR	4

size_t kgc_tlab_room(const struct kgc_thread *thread)
{
	lockdep_assert_held(&thread->lock);
	return thread->tlab_end - kgc_thread_cursor(thread);
}

size_t kgc_tlab_next_bytes(struct kgc_thread *thread, size_t most)
{
	lockdep_assert_held(&thread->lock);
	thread->desired_tlab_bytes = max_t(size_t, min(2 * thread->desired_tlab_bytes, most),
					   MIN_TLAB_BYTES);
	return ALIGN_DOWN(thread->desired_tlab_bytes, KGC_WORD_BYTES);
}

void kgc_tlab_replace(struct kgc_thread *thread, unsigned long start, unsigned long end)
{
	struct kgc_space *space = &thread->threads->heap->space;
	unsigned long cursor;

	lockdep_assert_held(&thread->lock);
	if (start == end && thread->tlab_start == thread->tlab_end)
		return;

	cursor = kgc_thread_cursor(thread);
	if (cursor < thread->tlab_end) {
		struct kgc_region *region = kgc_space_region(space, cursor);

		/* A header of 0 ends a walk of the buffer. */
		WRITE_ONCE(*kgc_region_word(region, cursor - region->offset), 0);
	}

	kgc_thread_set_tlab(thread, cursor, start, end);
}

void kgc_tlab_retire(struct kgc_thread *thread)
{
	if (kgc_tlab_room(thread) > thread->desired_tlab_bytes / 2)
		thread->desired_tlab_bytes /= SHRINK_FACTOR;
	kgc_tlab_replace(thread, 0, 0);
}
