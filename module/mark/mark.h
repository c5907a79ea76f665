/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The marking job, which turns grey objects black until there are none. All of this is for
 * the driver.
 */
#ifndef KGC_MARK_MARK_H
#define KGC_MARK_MARK_H

#include "mark/marker.h"
#include "mutator/roots.h"

/* @marking is zeroed. kgc_marking_destroy() also undoes an init that failed. */
int kgc_marking_init(struct kgc_marking *marking, struct kgc_workers *workers,
		     struct kgc_satb *satb, bool verify);
void kgc_marking_destroy(struct kgc_marking *marking);

/* Forgets all tasks, and the SATB queue. */
void kgc_marking_discard(struct kgc_marking *marking);

/* It marks each root from a stack, and scans nothing. */
struct kgc_root_visitor kgc_marking_stack_visitor(struct kgc_marking *marking,
						  enum kgc_trust trust);

/* Marks from the roots that the last handshake noted and from the pins, and scans nothing. */
void kgc_marking_mark_roots(struct kgc_marking *marking, struct kgc_roots *roots,
			    enum kgc_trust trust);

/* Marks from the SATB queue as it stands, and scans nothing. A handshake may be open. */
void kgc_marking_read_satb(struct kgc_marking *marking);

/*
 * Works until the SATB queue as it stands is read and nothing is grey that may be scanned,
 * and returns true. Returns false as soon as @yield, if given, says so, or the heap has ended.
 */
bool kgc_marking_drain(struct kgc_marking *marking, const struct kgc_yield *yield);

#endif /* KGC_MARK_MARK_H */
