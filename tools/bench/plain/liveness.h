/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the liveness cache is measured against: an atomic add for each object. Included
 * first, this takes the place of module/mark/liveness.h.
 */
#ifndef KGC_MARK_LIVENESS_H
#define KGC_MARK_LIVENESS_H

#include "heap/space.h"

struct kgc_liveness {
};

static inline void kgc_liveness_add(struct kgc_liveness *cache, const struct kgc_space *space,
				    unsigned long object, size_t bytes)
{
	atomic_long_add(bytes, &kgc_space_region(space, object)->marked_bytes);
}

static inline void kgc_liveness_flush(struct kgc_liveness *cache, const struct kgc_space *space)
{
}

#endif /* KGC_MARK_LIVENESS_H */
