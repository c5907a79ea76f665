/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The survey: a pass of the driver over the marks of a full cycle, which streams each object
 * with its references. It comes between marking and selection, so no object moves or is freed
 * and an offset names one throughout. It changes nothing, and no marker takes part.
 *
 * The program runs on, so a slot may by now lead to an object that is newer than the marks, and
 * only through that to older ones. The survey follows such slots at once. It notes what it has
 * seen in the marks of the fresh regions, which the cycle does not use, and clears them after.
 */
#ifndef KGC_MARK_SURVEY_H
#define KGC_MARK_SURVEY_H

#include "alloc/pool.h"
#include "mark/stream.h"

/* Writes the records of the objects, and then those of the types. It tends @pool meanwhile. */
void kgc_survey_objects(struct kgc_pool *pool, struct kgc_pen *pen);

/* Writes the addresses of the marked objects of @type, or of all if that is 0. */
void kgc_survey_addresses(struct kgc_pool *pool, struct kgc_pen *pen, u32 type);

#endif /* KGC_MARK_SURVEY_H */
