/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Telling a barrier that has been abandoned from one that has only been interrupted.
 *
 * A signal handler that has interrupted a barrier may return to it, or jump out of it and
 * leave the thread's busy flag set for good. A barrier can go on only from the thread's
 * registers or through a signal frame. So it has been abandoned if the thread is seen in
 * other code while none of its stacks holds such a frame.
 */
#ifndef KGC_MUTATOR_ABANDON_H
#define KGC_MUTATOR_ABANDON_H

#include "mutator/stacks.h"
#include "os/task.h"

/* For the driver, about a thread that is armed and busy. Returns false if in doubt. */
bool kgc_thread_has_abandoned(struct kgc_thread *thread, struct kgc_stacks *stacks,
			      struct kgc_snapshot *snapshot);

#endif /* KGC_MUTATOR_ABANDON_H */
