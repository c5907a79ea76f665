/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The stacks that one thread is using: its own, its signal stack and the ranges it has entered.
 */
#ifndef KGC_MODULE_MUTATOR_THREAD_STACKS_H
#define KGC_MODULE_MUTATOR_THREAD_STACKS_H

#include "mutator/stacks.h"

/* Only once the scan has been accepted: after one that is refused, the thread may exit. */
void kgc_stacks_stamp_entered(struct kgc_stacks *stacks, struct kgc_thread *thread);

/*
 * Passes @fn all that is in use of the thread's own stack, its signal stack and the ranges
 * that it has entered, beginning at @sp. Returns 0, 1 if it had to guess where the stack
 * at @sp ends, or an error for kgc_stacks_check().
 */
int kgc_stacks_read_thread(struct kgc_stacks *stacks, struct kgc_thread *thread, u64 sp,
			   u64 signal_stack_end, kgc_words_fn *fn, void *arg);

#endif /* KGC_MODULE_MUTATOR_THREAD_STACKS_H */
