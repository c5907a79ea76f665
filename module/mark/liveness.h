/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A worker's cache of live bytes by region, so that marking an object does not
 * cost an atomic add on a line that other workers want too.
 *
 * It is direct-mapped, and an entry is flushed when another region needs it. An
 * empty entry is region 0 with 0 bytes, so a reset is a memset. A forked child may
 * have no region 0.
 */
#ifndef KGC_MARK_LIVENESS_H
#define KGC_MARK_LIVENESS_H

#include <linux/string.h>

#include "heap/space.h"

#define KGC_LIVENESS_ENTRIES	256

struct kgc_liveness_entry {
	unsigned long region;
	size_t bytes;
};

struct kgc_liveness {
	struct kgc_liveness_entry entries[KGC_LIVENESS_ENTRIES];
};

static inline void kgc_liveness_evict(const struct kgc_space *space,
				      const struct kgc_liveness_entry *entry)
{
	if (entry->bytes)
		atomic_long_add(entry->bytes, &space->regions[entry->region]->marked_bytes);
}

static inline void kgc_liveness_add(struct kgc_liveness *cache, const struct kgc_space *space,
				    unsigned long object, size_t bytes)
{
	unsigned long region = object >> space->layout.region_shift;
	struct kgc_liveness_entry *entry = &cache->entries[region % KGC_LIVENESS_ENTRIES];

	if (unlikely(entry->region != region)) {
		kgc_liveness_evict(space, entry);
		*entry = (struct kgc_liveness_entry){ .region = region };
	}
	entry->bytes += bytes;
}

static inline void kgc_liveness_flush(struct kgc_liveness *cache, const struct kgc_space *space)
{
	int i;

	for (i = 0; i < KGC_LIVENESS_ENTRIES; i++)
		kgc_liveness_evict(space, &cache->entries[i]);
	memset(cache, 0, sizeof(*cache));
}

#endif /* KGC_MARK_LIVENESS_H */
