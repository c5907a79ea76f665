/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The state that every part of the collector shares: the memory, the types, the colours
 * and whether the heap has ended. Each part keeps the rest of its state to itself, with
 * pointers to the parts below it. control/collector.h puts them together, and has the
 * lock order.
 */
#ifndef KGC_BASE_HEAP_H
#define KGC_BASE_HEAP_H

#include "base/counters.h"
#include "base/events.h"
#include "base/worklist.h"
#include "heap/forwarding.h"
#include "heap/space.h"
#include "heap/types.h"
#include "os/delay.h"

enum kgc_mapping {
	KGC_MAPPING_HEAP,
	KGC_MAPPING_TABLES,
};

/**
 * struct kgc_phase - the collector's state as the program's threads see it
 * @colours: The good colour of each generation.
 * @log_mask: See &struct kgc_thread_block.
 * @flags: &enum kgc_thread_flags
 * @card_table: The one to dirty.
 */
struct kgc_phase {
	u64 colours;
	u64 log_mask;
	u32 flags;
	u32 card_table;
};

/**
 * struct kgc_heap - what all parts share
 * @space: The regions.
 * @tables: The forwarding tables of each generation.
 * @owner: The process.
 * @tagging: Which tagged words are references.
 * @stress: Allocations between forced cycles, or 0.
 * @max_percent: The share of the owner's memory that was asked for, or 0.
 * @ceiling: How far the space's limit may rise.
 * @grows_huge: It uses huge pages beyond the minimum heap too.
 * @forks: Forked children are to get a copy.
 * @is_shared: They are to become members instead.
 * @inherited: In such a copy, where each &enum kgc_mapping has to be. Otherwise 0.
 * @error: 0, or why the heap has ended: -EUCLEAN or -ENODEV. From then on the
 *	collector only unwinds, and no invariant but memory safety holds.
 * @phase: The state that the newest handshake hands to threads.
 * @types: The layouts.
 * @chunks: Memory for all worklists.
 * @events: See events.h.
 * @stats: Counters.
 * @on_end: Wakes every thread that waits in a layer above.
 * @error_lock: Guards @error and @message.
 * @message: The cause of a failure.
 */
struct kgc_heap {
	struct kgc_space space;
	struct kgc_tables tables[KGC_GENERATIONS] ____cacheline_aligned;
	struct kgc_owner *owner;
	struct kgc_tagging tagging;
	u32 stress;
	u32 max_percent;
	size_t ceiling;
	bool grows_huge;
	bool forks;
	bool is_shared;
	kgc_addr_t inherited[2];
	int error;
	struct kgc_phase phase;
	struct kgc_types types;
	struct kgc_chunks chunks ____cacheline_aligned;
	struct kgc_events events ____cacheline_aligned;
	struct kgc_counters stats ____cacheline_aligned;
	void (*on_end)(struct kgc_heap *heap);
	spinlock_t error_lock;	/* see above */
	char message[KGC_MESSAGE_BYTES];
};

/* @heap is zeroed. kgc_heap_destroy() may follow at any point, and also destroys @owner. */
void kgc_heap_init(struct kgc_heap *heap, struct kgc_owner *owner,
		   void (*on_end)(struct kgc_heap *heap));
void kgc_heap_destroy(struct kgc_heap *heap);

/* Reserves the span and commits the minimum heap. */
int kgc_heap_reserve(struct kgc_heap *heap, const struct kgc_ioc_init *init);

/*
 * Raises a limit that was derived from the cgroup's, if that has risen. It never falls, since
 * a cgroup enforces its own limit. Returns kgc_space_mutator_limit(). May sleep.
 */
size_t kgc_heap_follow_limit(struct kgc_heap *heap);

/* The same for a copy of @parent, whose memory is empty and asleep. */
int kgc_heap_reserve_like(struct kgc_heap *heap, const struct kgc_heap *parent);

/* Whether @init is well formed. */
int kgc_heap_check_init(const struct kgc_ioc_init *init);

/* Fills in the out_ fields. */
void kgc_heap_describe(const struct kgc_heap *heap, struct kgc_ioc_init *init);

/* Records one of the owner's mappings, or fails with -EBUSY. */
int kgc_heap_map(struct kgc_heap *heap, enum kgc_mapping which, u64 address);

/* Ends the heap and every wait on it, without waiting itself. */
void kgc_heap_end(struct kgc_heap *heap);

/* Ends the heap because the owner has corrupted it. The first cause is kept. */
__printf(2, 3) void kgc_heap_fail(struct kgc_heap *heap, const char *format, ...);

void kgc_heap_read_message(struct kgc_heap *heap, char message[KGC_MESSAGE_BYTES]);

static inline int kgc_heap_error(const struct kgc_heap *heap)
{
	return READ_ONCE(heap->error);
}

static inline bool kgc_heap_is_mapped(const struct kgc_heap *heap)
{
	return READ_ONCE(heap->space.layout.base) && READ_ONCE(heap->space.layout.tables_base);
}

/* The colours that the collector leaves on a reference into generation @gen. */
static inline u64 kgc_good_colours(const struct kgc_heap *heap, int gen)
{
	if (gen == KGC_OLD)
		return heap->phase.colours & kgc_colours(&heap->space.layout, KGC_OLD);
	return heap->phase.colours;
}

/* A reference with good colours to the @object that lies in @region. */
static inline kgc_ref_t kgc_good_ref(const struct kgc_heap *heap, const struct kgc_region *region,
				     unsigned long object)
{
	return kgc_ref_to(&heap->space.layout, object,
			  kgc_good_colours(heap, READ_ONCE(region->state)));
}

#endif /* KGC_BASE_HEAP_H */
