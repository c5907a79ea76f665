/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Ranges that are roots only while their owner is reachable.
 *
 * Such a range is read when the roots are taken, like any other, so threads may enter it for
 * the rest of the marking. But its objects wait for the owner as an ephemeron's value does for
 * its key. Unlike a key, an owner that finalization keeps counts as reachable.
 */
#ifndef KGC_MODULE_MARK_OWNED_H
#define KGC_MODULE_MARK_OWNED_H

#include "mark/marker.h"
#include "mutator/member.h"

/**
 * struct kgc_owned - the driver's state while it takes the roots for a marking
 * @marking: The marking.
 * @precise: The old generation's marking begins here. Otherwise an old owner counts as live.
 * @trust: Which recovered addresses count.
 * @region: Of the owner whose range is being read.
 * @owner: Its offset.
 * @last: The object that waited last.
 */
struct kgc_owned {
	struct kgc_marking *marking;
	bool precise;
	enum kgc_trust trust;
	struct kgc_region *region;
	unsigned long owner;
	unsigned long last;
};

/* For &kgc_stack_pass.defer, with a &struct kgc_owned. */
bool kgc_owned_defer(void *owned, u32 id, kgc_addr_t owner, struct kgc_worklist *found);

/* When marking and finalization are over: orphans the ranges whose owners die. */
void kgc_owned_orphan(struct kgc_marking *marking, struct kgc_members *members);

#endif /* KGC_MODULE_MARK_OWNED_H */
