/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The owner's signal handlers, as far as they concern the collector.
 *
 * A handler that has interrupted a barrier may return to it, or jump out of it and leave
 * the thread's busy flag set for good. A barrier can go on only from the thread's
 * registers or through a signal frame. So it has been abandoned if the thread is seen in
 * other code while none of its stacks holds such a frame.
 */
#ifndef KGC_GC_SIGNAL_H
#define KGC_GC_SIGNAL_H

#include "os/context.h"

struct kgc_heap;
struct kgc_owner;
struct kgc_thread;

/*
 * Reads the signal frame whose magic number lies at @magic_address. Returns 1, 0 if what
 * is there is no frame, or a negative errno.
 */
int kgc_signal_frame_read(struct kgc_owner *owner, u64 magic_address, u64 frame[KGC_FRAME_WORDS]);

/* For the director, with the lock of a thread that is armed and busy. False if in doubt. */
bool kgc_thread_has_abandoned(struct kgc_heap *heap, struct kgc_thread *thread);

#endif /* KGC_GC_SIGNAL_H */
