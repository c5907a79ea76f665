/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The kernel's side of a load that meets an object which has not been copied yet.
 */
#ifndef KGC_RELOCATE_HEAL_H
#define KGC_RELOCATE_HEAL_H

#include "relocate/relocation.h"

/*
 * Sets *@object to where @ref leads, and settles that object if need be. The calling thread
 * has read @ref in its present phase, whose good colours are @colours, and holds its lock.
 */
int kgc_heal(struct kgc_relocation *relocation, kgc_ref_t ref, u64 colours, unsigned long *object);

#endif /* KGC_RELOCATE_HEAL_H */
