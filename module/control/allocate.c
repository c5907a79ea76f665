// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/err.h>
#include <linux/ktime.h>

#include "control/allocate.h"
#include "mutator/tlab.h"

/* A TLAB holds this many objects like the one that it is taken for, to bound the waste. */
#define OBJECTS_PER_TLAB	8

/* No TLAB is more than this share of the nursery, so that one thread cannot use it up. */
#define NURSERY_SHARE		8

/* Under stress, one cycle in this many is a full one. */
#define STRESS_FULL_PERIOD	4

/* Returns the size of a piece with the thread's lock held, or a negative errno without it. */
static long get_piece(struct kgc_allocator *allocator, struct kgc_demand *demand,
		      struct kgc_piece *piece)
{
	struct kgc_eden *eden = allocator->pacer->eden;

	for (;;) {
		int err = kgc_thread_enter(allocator->handshake, demand->thread);
		struct kgc_region *region;
		size_t bytes;

		if (err)
			return err;
		bytes = kgc_eden_carve(eden, piece);
		if (bytes)
			return bytes;
		kgc_thread_leave(demand->thread);

		region = kgc_pacer_take(allocator->pacer, demand);
		if (IS_ERR(region))
			return PTR_ERR(region);
		if (region)
			kgc_eden_add(eden, region);
	}
}

static int check_request(struct kgc_heap *heap, const struct kgc_ioc_alloc *arg)
{
	const struct kgc_type_info *type = kgc_types_get(&heap->types, arg->type);

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (!type || !kgc_type_allows(type, arg->bytes))
		return -EINVAL;
	return arg->bytes > KGC_MAX_OBJECT_BYTES ? -ENOMEM : 0;
}

static struct kgc_piece piece_for(struct kgc_heap *heap, const struct kgc_ioc_alloc *arg)
{
	return (struct kgc_piece){
		.least = kgc_object_bytes(arg->bytes),
		.most = kgc_object_bytes(arg->bytes),
		.aligned = kgc_types_say(&heap->types, kgc_header(arg->type, 0, false),
					 KGC_TYPE_ALIGNED),
	};
}

static struct kgc_demand demand_for(struct kgc_thread *thread, const struct kgc_piece *piece)
{
	return (struct kgc_demand){
		.thread = thread,
		.bytes = piece->least + (piece->aligned ? KGC_WORD_BYTES : 0),
	};
}

static int apply_stress(struct kgc_allocator *allocator, struct kgc_thread *thread)
{
	struct kgc_requests *requests = allocator->pacer->requests;
	u32 period = allocator->pacer->heap->stress;
	unsigned long count;

	/* A thread that walks the heap allocates, and the cycle is waiting for it. */
	if (!period || READ_ONCE(allocator->pacer->surveying))
		return 0;
	count = atomic_long_inc_return(&allocator->stress_count);
	if (thread->restart.request)
		return kgc_request_and_wait(requests, thread, thread->restart.request);
	if (count % period)
		return 0;
	return kgc_request_and_wait(requests, thread, count / period % STRESS_FULL_PERIOD ?
				    KGC_REQUEST_MINOR : KGC_REQUEST_FULL);
}

/* Lets go of the thread's lock, and wakes the driver if a cycle is due or the pool is low. */
static void finish(struct kgc_allocator *allocator, const struct kgc_demand *demand, u64 start)
{
	struct kgc_pacer *pacer = allocator->pacer;

	kgc_thread_note_write(demand->thread);
	kgc_thread_leave(demand->thread);
	demand->thread->restart.cycles = 0;
	kgc_pool_check(allocator->pool);
	if (kgc_pacer_cycle_is_due(pacer) && !READ_ONCE(pacer->collecting))
		kgc_events_wake_driver(&pacer->heap->events);
	kgc_thread_count_refill(demand->thread, ktime_get_ns() - start - demand->waited_ns);
}

static size_t largest_tlab(const struct kgc_pacer *pacer)
{
	return min(pacer->heap->space.layout.region_bytes,
		   READ_ONCE(pacer->policy->trigger) / NURSERY_SHARE);
}

int kgc_allocate_tlab(struct kgc_allocator *allocator, struct kgc_thread *thread,
		      const struct kgc_ioc_alloc *arg)
{
	struct kgc_pacer *pacer = allocator->pacer;
	struct kgc_piece piece = piece_for(pacer->heap, arg);
	struct kgc_demand demand = demand_for(thread, &piece);
	size_t most = 0;
	long bytes;
	u64 start;
	int err;

	err = arg->bytes > KGC_INLINE_BYTES ? -EINVAL : check_request(pacer->heap, arg);
	err = err ?: kgc_thread_enter(allocator->handshake, thread);
	if (err)
		return err;
	/* The thread may have come only because it was armed. */
	kgc_thread_note_write(thread);
	if (kgc_tlab_room(thread) < piece.least + (piece.aligned ? KGC_FILLER_BYTES : 0))
		most = kgc_tlab_next_bytes(thread, largest_tlab(pacer));
	kgc_thread_leave(thread);
	if (!most)
		return 0;

	err = apply_stress(allocator, thread);
	if (err)
		return err;
	start = ktime_get_ns();
	most = max(kgc_pacer_pace(pacer, &demand, most), OBJECTS_PER_TLAB * piece.least);
	if (!pacer->heap->stress)
		piece.most = most;
	bytes = get_piece(allocator, &demand, &piece);
	if (bytes < 0)
		return bytes;
	kgc_tlab_replace(thread, piece.start, piece.start + bytes);
	finish(allocator, &demand, start);
	return 0;
}

/* These two return with the thread's lock held, unless they fail. */
static int allocate_medium(struct kgc_allocator *allocator, struct kgc_demand *demand,
			   const struct kgc_ioc_alloc *arg, struct kgc_piece *piece)
{
	long got = get_piece(allocator, demand, piece);

	if (got < 0)
		return got;
	kgc_eden_make_medium(allocator->pacer->eden, piece->start, arg->type, arg->bytes);
	return 0;
}

static int allocate_large(struct kgc_allocator *allocator, struct kgc_demand *demand,
			  const struct kgc_ioc_alloc *arg, struct kgc_piece *piece)
{
	unsigned long at = piece->aligned ? kgc_misalignment(0) : 0;
	struct kgc_pacer *pacer = allocator->pacer;
	struct kgc_region *region;
	int err;

	demand->large = true;
	region = kgc_pacer_take(pacer, demand);
	if (IS_ERR(region))
		return PTR_ERR(region);
	err = kgc_thread_enter(allocator->handshake, demand->thread);
	if (err) {
		kgc_space_free(&pacer->heap->space, region);
		return err;
	}
	piece->start = region->offset + at;
	kgc_eden_make_large(pacer->eden, region, at, arg->type, arg->bytes);
	return 0;
}

int kgc_allocate_object(struct kgc_allocator *allocator, struct kgc_thread *thread,
			const struct kgc_ioc_alloc *arg)
{
	struct kgc_heap *heap = allocator->pacer->heap;
	struct kgc_piece piece = piece_for(heap, arg);
	struct kgc_demand demand = demand_for(thread, &piece);
	size_t bytes = piece.least;
	int err = check_request(heap, arg) ?: apply_stress(allocator, thread);
	u64 start = ktime_get_ns();

	if (err)
		return err;
	kgc_pacer_pace(allocator->pacer, &demand, bytes);
	if (bytes > kgc_layout_small_limit(&heap->space.layout))
		err = allocate_large(allocator, &demand, arg, &piece);
	else
		err = allocate_medium(allocator, &demand, arg, &piece);
	if (err)
		return err;
	kgc_thread_hand(thread, piece.start, bytes);
	finish(allocator, &demand, start);
	return 0;
}
