/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The verdict on weak slots and ephemerons whose targets are not marked.
 *
 * A weak load can make such a target reachable at any time. So while marking may be about to
 * end, threads ask here. At first their target is revived, which costs another round. A
 * thread that keeps loading would so keep every target and the marking going, so after a
 * few rounds it has to wait. Once marking is closed, the target is dead.
 */
#ifndef KGC_MARK_WEAK_H
#define KGC_MARK_WEAK_H

#include "mark/marker.h"

/*
 * For KGC_IOC_ASK_WEAK. Returns -EBUSY if the thread has to wait and ask again, which a
 * thread that is @impatient does only for the SATB queue.
 */
int kgc_weak_ask(struct kgc_marking *marking, struct kgc_ioc_ref *arg, bool impatient);

/* The rest is for the driver, between jobs. */

/* Whether an object in @region that is not marked dies in this cycle. */
bool kgc_weak_is_dying(const struct kgc_marking *marking, const struct kgc_region *region,
		       unsigned long object);

/* Old marking will outlast this cycle: young holders must keep their old targets. */
void kgc_weak_postpone_old(struct kgc_marking *marking);

/* The size of the record of the weak slots that this marking has to decide. */
size_t kgc_weak_undecided_bytes(const struct kgc_marking *marking);

/* Before a round of SATB buffers. Returns whether threads have to ask from then on. */
bool kgc_weak_open(struct kgc_marking *marking);

/* No target is revived from here to the end of this marking. */
void kgc_weak_withhold(struct kgc_marking *marking);

/* After a round that marked nothing. Clears the dead slots, unless it returns false. */
bool kgc_weak_close(struct kgc_marking *marking);

#endif /* KGC_MARK_WEAK_H */
