/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A heap and its collector.
 *
 * Three kinds of thread work on one. The director runs the cycles. Other runners,
 * and allocating threads that are being paced, join its jobs as workers. The
 * owner's threads come in through ioctls, and count as being in a barrier while
 * they hold their own lock: no handshake that begins meanwhile can end.
 *
 * Lock order, outermost first:
 *
 *	director.quiescence, pacer.turn
 *	thread->lock
 *	relocation.tables_lock, stacks.lock, pins.lock, finalizers.lock
 *	weak.lock, threads.lock, relocation.target_lock
 *	space.span_lock
 *	the spinlocks: eden.lock, then any one other
 */
#ifndef KGC_GC_HEAP_H
#define KGC_GC_HEAP_H

#include "gc/census.h"
#include "gc/crew.h"
#include "gc/director.h"
#include "gc/eden.h"
#include "gc/finalize.h"
#include "gc/handshake.h"
#include "gc/journal.h"
#include "gc/mark.h"
#include "gc/pacer.h"
#include "gc/pile.h"
#include "gc/pins.h"
#include "gc/policy.h"
#include "gc/relocate.h"
#include "gc/stacks.h"
#include "gc/stats.h"
#include "gc/thread.h"
#include "gc/weak.h"
#include "heap/forwarding.h"
#include "heap/space.h"
#include "heap/types.h"
#include "os/delay.h"

enum kgc_mapping {
	KGC_MAPPING_HEAP,
	KGC_MAPPING_TABLES,
};

/**
 * struct kgc_heap - everything that belongs to one process
 * @space: The regions.
 * @tables: The forwarding tables of each generation.
 * @types: The layouts.
 * @owner: The process.
 * @tagging: Which tagged words are references.
 * @type_key: See &struct kgc_thread_block.
 * @stress: Allocations between forced cycles, or 0.
 * @verify: Check every object that is marked.
 * @error: 0, or why the heap has ended: -EUCLEAN or -ENODEV. From then on the
 *	collector only unwinds, and no invariant but memory safety holds.
 * @phase: The state that the newest handshake hands to threads.
 * @marking: See mark.h; the members down to @stats are named likewise.
 * @weak: Weak slots and ephemerons that await a verdict.
 * @relocation: The regions being evacuated.
 * @chunks: Memory for all piles.
 * @roots: Offsets that stacks point at, from the handshake that takes them.
 * @threads: The owner's attached threads.
 * @handshake: The round in progress.
 * @eden: Where they allocate.
 * @pacer: What slows them down or makes them wait.
 * @pins: Pinned addresses.
 * @stacks: Registered ranges.
 * @finalizers: Objects to queue, and the queue.
 * @crew: The workers.
 * @director: The thread that runs cycles.
 * @policy: What it decides by.
 * @stats: Counters.
 * @journal: The latest cycles.
 * @census: Live objects by type.
 * @error_lock: Guards @error and @message.
 * @message: The cause of a failure.
 */
struct kgc_heap {
	struct kgc_space space;
	struct kgc_tables tables[KGC_GENERATIONS] ____cacheline_aligned;
	struct kgc_owner *owner;
	struct kgc_tagging tagging;
	u64 type_key;
	u32 stress;
	bool verify;
	int error;
	struct kgc_phase phase;
	struct kgc_types types;

	struct kgc_marking marking ____cacheline_aligned;
	struct kgc_weak weak;
	struct kgc_relocation relocation ____cacheline_aligned;
	struct kgc_chunks chunks;
	struct kgc_pile roots;

	struct kgc_threads threads ____cacheline_aligned;
	struct kgc_handshake handshake;
	struct kgc_eden eden ____cacheline_aligned;
	struct kgc_pacer pacer;
	struct kgc_pins pins;
	struct kgc_stacks stacks;
	struct kgc_finalizers finalizers;

	struct kgc_crew crew ____cacheline_aligned;
	struct kgc_director director;
	struct kgc_policy policy;
	struct kgc_counters stats ____cacheline_aligned;
	struct kgc_journal journal;
	struct kgc_census census;
	spinlock_t error_lock;	/* see above */
	char message[KGC_MESSAGE_BYTES];
};

/* For the calling process. */
struct kgc_heap *kgc_heap_create(const struct kgc_ioc_init *init);

/* Whether @init is well formed, and, given a @heap, whether it may join that. */
int kgc_heap_check_init(const struct kgc_heap *heap, const struct kgc_ioc_init *init);

/* Fills in the out_ fields. */
void kgc_heap_describe(const struct kgc_heap *heap, struct kgc_ioc_init *init);

/* Records one of the owner's mappings, or fails with -EBUSY. */
int kgc_heap_map(struct kgc_heap *heap, enum kgc_mapping which, u64 address);

/* Ends the heap and every wait on it, without waiting itself. */
void kgc_heap_stop(struct kgc_heap *heap);

/* After kgc_heap_stop(), once no ioctl is left inside. */
void kgc_heap_destroy(struct kgc_heap *heap);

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

#endif /* KGC_GC_HEAP_H */
