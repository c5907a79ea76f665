/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Thread-local allocation buffers (TLABs): the piece of eden in which a thread allocates by
 * advancing a cursor. These need the thread to be the caller, quiet or gone.
 */
#ifndef KGC_MUTATOR_TLAB_H
#define KGC_MUTATOR_TLAB_H

#include "mutator/thread.h"

size_t kgc_tlab_room(const struct kgc_thread *thread);

/* How large the next one should be. A thread that allocates much gets more, up to @most. */
size_t kgc_tlab_next_bytes(struct kgc_thread *thread, size_t most);

/* Gives the thread [@start, @end) in place of the one that it has. */
void kgc_tlab_replace(struct kgc_thread *thread, unsigned long start, unsigned long end);

/* Leaves it without one, as part of its answer to a handshake. */
void kgc_tlab_retire(struct kgc_thread *thread);

#endif /* KGC_MUTATOR_TLAB_H */
