/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Ranges that the owner has registered to be scanned like stacks.
 *
 * Pointers move between a range and the thread that has entered it with no
 * barrier, so the two are scanned together. Entering and leaving trap while a
 * thread is armed, which fixes who holds what until it answers. A range that no
 * thread held is scanned after all have answered, or by the first to enter it.
 */
#ifndef KGC_GC_STACKS_H
#define KGC_GC_STACKS_H

#include <linux/kgc.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "gc/thread.h"
#include "os/owner.h"

/**
 * struct kgc_stacks - a heap's ranges
 * @lock: Guards the rest, and is held over the scan of a range.
 * @by_id: The ranges.
 * @scanning: The handshake for which they are being scanned, or 0.
 */
struct kgc_stacks {
	struct mutex lock;	/* see above */
	struct xarray by_id;
	u64 scanning;
};

void kgc_stacks_init(struct kgc_stacks *stacks);
void kgc_stacks_destroy(struct kgc_stacks *stacks);

int kgc_stacks_add(struct kgc_heap *heap, struct kgc_thread *thread, struct kgc_ioc_stack_add *arg);
int kgc_stacks_remove(struct kgc_heap *heap, u32 id);
int kgc_stacks_enter(struct kgc_heap *heap, struct kgc_thread *thread, u32 id);

/*
 * Passes @fn all that is in use of the thread's own stack, its signal stack and the ranges
 * that it has entered, beginning at @sp. Returns 0, or an error as kgc_owner_scan() does.
 */
int kgc_stacks_read_thread(struct kgc_heap *heap, struct kgc_thread *thread, u64 sp,
			   u64 signal_stack_end, kgc_words_fn *fn, void *arg);

/* Copies from the owner's aligned @address. Returns how many words there were, or an error. */
int kgc_stacks_read_words(struct kgc_owner *owner, u64 address, u64 *words, size_t count);

/* Fails the heap if @err says that a stack can never be read. Returns the error. */
int kgc_stacks_check(struct kgc_heap *heap, int err);

/* Only once the scan has been accepted: after one that is refused, the thread may exit. */
void kgc_stacks_stamp_entered(struct kgc_heap *heap, struct kgc_thread *thread);

/* Runs a handshake that takes the roots of every thread and of every range. */
int kgc_stacks_handshake(struct kgc_heap *heap, const struct kgc_phase *phase,
			 unsigned int question);

#endif /* KGC_GC_STACKS_H */
