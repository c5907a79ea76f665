/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The roots of a member that is unborn. Its stacks will be those of its parent, so the thread that
 * forks leaves a copy of their words. Cycles then need not wait for the child, which may be
 * stopped, or may not be forked before some other thread has had its cycle. They do wait if the
 * words are too many to keep. Model: members.
 */
#ifndef KGC_MODULE_MUTATOR_UNBORN_H
#define KGC_MODULE_MUTATOR_UNBORN_H

#include "mutator/member.h"

/* For the calling @thread, which holds its lock, before @heir is enlisted. */
void kgc_unborn_keep_words(struct kgc_thread *heir, struct kgc_thread *thread);

/* For the driver, which holds the lock of @heir. Returns false if it has to wait. */
bool kgc_unborn_note_roots(struct kgc_thread *heir);

#endif /* KGC_MODULE_MUTATOR_UNBORN_H */
