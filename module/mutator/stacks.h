/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ranges that the owner has registered to be scanned like stacks.
 *
 * Pointers move between a range and the thread that has entered it with no
 * barrier, so the two are scanned together. Entering and leaving trap while a
 * thread is armed, which fixes who holds what until it answers. A range that no
 * thread held is scanned after all have answered, or by the first to enter it.
 */
#ifndef KGC_MUTATOR_STACKS_H
#define KGC_MUTATOR_STACKS_H

#include <linux/kgc.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "mutator/roots.h"
#include "mutator/thread.h"
#include "os/owner.h"

/**
 * struct kgc_stacks - a heap's ranges
 * @heap: The heap.
 * @roots: Where the words of a range are noted.
 * @lock: Guards the rest, and is held over the scan of a range.
 * @by_id: The ranges.
 * @scanning: The handshake for which they are being scanned, or 0.
 */
struct kgc_stacks {
	struct kgc_heap *heap;
	struct kgc_roots *roots;
	struct mutex lock;	/* see above */
	struct xarray by_id;
	u64 scanning;
};

void kgc_stacks_init(struct kgc_stacks *stacks, struct kgc_roots *roots);
void kgc_stacks_destroy(struct kgc_stacks *stacks);

int kgc_stacks_add(struct kgc_stacks *stacks, struct kgc_thread *thread,
		   struct kgc_ioc_stack_add *arg);
int kgc_stacks_remove(struct kgc_stacks *stacks, u32 id);
int kgc_stacks_enter(struct kgc_stacks *stacks, struct kgc_thread *thread, u32 id);

/*
 * Passes @fn all that is in use of the thread's own stack, its signal stack and the ranges
 * that it has entered, beginning at @sp. Returns 0, 1 if it had to guess where the stack
 * at @sp ends, or an error for kgc_stacks_check().
 */
int kgc_stacks_read_thread(struct kgc_stacks *stacks, struct kgc_thread *thread, u64 sp,
			   u64 signal_stack_end, kgc_words_fn *fn, void *arg);

/* Fails the heap if @err says that a stack can never be read. Returns the error. */
int kgc_stacks_check(struct kgc_stacks *stacks, int err);

/* Only once the scan has been accepted: after one that is refused, the thread may exit. */
void kgc_stacks_stamp_entered(struct kgc_stacks *stacks, struct kgc_thread *thread);

/* Ranges are to be scanned for the handshake @sequence, or for none if that is 0. */
void kgc_stacks_set_scanning(struct kgc_stacks *stacks, u64 sequence);

/*
 * Scans the ranges from number *@id on that no thread has. After an error, *@id is where to
 * try again.
 */
int kgc_stacks_scan_rest(struct kgc_stacks *stacks, unsigned long *id);

#endif /* KGC_MUTATOR_STACKS_H */
