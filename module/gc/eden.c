// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>
#include <linux/ktime.h>

#include "gc/heap.h"

#define MIN_BUFFER_BYTES	SZ_4K

/* A buffer holds this many objects like the one that it is taken for, to bound the waste. */
#define OBJECTS_PER_BUFFER	8

/* Under stress, one cycle in this many is a full one. */
#define STRESS_FULL_PERIOD	4

void kgc_eden_init(struct kgc_eden *eden)
{
	spin_lock_init(&eden->lock);
	INIT_LIST_HEAD(&eden->open);
}

void kgc_eden_begin_cycle(struct kgc_heap *heap)
{
	struct kgc_eden *eden = &heap->eden;

	spin_lock(&eden->lock);
	INIT_LIST_HEAD(&eden->open);
	eden->at = 0;
	eden->fresh = true;
	WRITE_ONCE(eden->handed, 0);
	spin_unlock(&eden->lock);
}

void kgc_eden_end_cycle(struct kgc_heap *heap)
{
	struct kgc_region *region;
	unsigned long index;

	spin_lock(&heap->eden.lock);
	heap->eden.fresh = false;
	spin_unlock(&heap->eden.lock);
	kgc_for_each_region(&heap->space, region, index)
		WRITE_ONCE(region->fresh, false);
}

/* Where a walk would otherwise run on into garbage. */
static void end_walk_at(struct kgc_region *region, unsigned long at)
{
	if (at < region->bytes && !test_bit(at / KGC_WORD_BYTES, region->valid))
		WRITE_ONCE(*kgc_region_word(region, at), 0);
}

void kgc_eden_recycle(struct kgc_heap *heap, struct kgc_region *region)
{
	unsigned long at;
	size_t bytes;

	kgc_for_each_object(region, at, bytes)
		end_walk_at(region, at + bytes);
	region->walkable = true;
	region->age = 0;
	spin_lock(&heap->eden.lock);
	list_add_tail(&region->link, &heap->eden.open);
	spin_unlock(&heap->eden.lock);
}

static void publish(struct kgc_heap *heap, struct kgc_region *region)
{
	struct kgc_eden *eden = &heap->eden;

	kgc_delay_point(KGC_PER_REGION);
	region->walkable = !region->large;
	spin_lock(&eden->lock);
	WRITE_ONCE(region->fresh, eden->fresh);
	kgc_region_publish(region, KGC_YOUNG);
	if (region->large)
		WRITE_ONCE(eden->handed, eden->handed + region->bytes);
	else
		list_add_tail(&region->link, &eden->open);
	spin_unlock(&eden->lock);
}

/* Moves eden->at to the next hole of at least @least bytes, and returns up to @most of it. */
static size_t find_hole(struct kgc_eden *eden, struct kgc_region *region, size_t least, size_t most)
{
	while (eden->at < region->bytes) {
		unsigned long bit = eden->at / KGC_WORD_BYTES;
		unsigned long end = min(eden->at + most, region->bytes) / KGC_WORD_BYTES;
		size_t bytes = (find_next_bit(region->valid, end, bit) - bit) * KGC_WORD_BYTES;

		if (bytes >= least)
			return bytes;
		eden->at += bytes ?: kgc_region_object_bytes(region, eden->at) ?: region->bytes;
	}
	return 0;
}

/* Returns the size of the piece, whose offset is left in @start; 0 if one region had none. */
static size_t carve_locked(struct kgc_heap *heap, size_t least, size_t most, unsigned long *start)
{
	struct kgc_eden *eden = &heap->eden;
	struct kgc_region *region = list_first_entry(&eden->open, struct kgc_region, link);
	size_t bytes = find_hole(eden, region, least, most);
	size_t taken = bytes;

	if (bytes) {
		*start = region->offset + eden->at;
		set_bit(eden->at / KGC_WORD_BYTES, region->valid);
		end_walk_at(region, eden->at + bytes);
		/* An object with pages of its own faults once it has moved, whatever stays. */
		if (heap->stress)
			taken = ALIGN(bytes, PAGE_SIZE);
		eden->at += taken;
		WRITE_ONCE(eden->handed, eden->handed + taken);
	}
	if (eden->at >= region->bytes) {
		list_del(&region->link);
		eden->at = 0;
	}
	return bytes;
}

static size_t carve(struct kgc_heap *heap, size_t least, size_t most, unsigned long *start)
{
	struct kgc_eden *eden = &heap->eden;
	bool any = true;
	size_t bytes = 0;

	while (any && !bytes) {
		spin_lock(&eden->lock);
		any = !list_empty(&eden->open);
		if (any)
			bytes = carve_locked(heap, least, most, start);
		spin_unlock(&eden->lock);
	}
	return bytes;
}

/*
 * Returns the size of a piece, with the thread's lock held so that the cycle cannot
 * take its roots before the piece can be walked; or a negative errno without it.
 */
static long get_piece(struct kgc_heap *heap, struct kgc_demand *demand, size_t least, size_t most,
		      unsigned long *start)
{
	for (;;) {
		struct kgc_region *region;
		int err = kgc_thread_enter(heap, demand->thread);
		size_t bytes;

		if (err)
			return err;
		bytes = carve(heap, least, most, start);
		if (bytes)
			return bytes;
		kgc_thread_leave(demand->thread);

		region = kgc_pacer_take(heap, demand);
		if (IS_ERR(region))
			return PTR_ERR(region);
		if (region)
			publish(heap, region);
	}
}

static int check_request(struct kgc_heap *heap, const struct kgc_ioc_alloc *arg)
{
	const struct kgc_shape *type = kgc_types_get(&heap->types, arg->type);

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (!type || !kgc_type_allows(type, arg->bytes))
		return -EINVAL;
	return arg->bytes > KGC_MAX_OBJECT_BYTES ? -ENOMEM : 0;
}

static int apply_stress(struct kgc_heap *heap, struct kgc_thread *thread)
{
	unsigned long count = heap->stress ? atomic_long_inc_return(&heap->eden.allocations) : 0;

	if (count && thread->restart.request)
		return kgc_director_collect(heap, thread, thread->restart.request);
	if (!count || count % heap->stress)
		return 0;
	return kgc_director_collect(heap, thread, count / heap->stress % STRESS_FULL_PERIOD ?
				    KGC_REQUEST_MINOR : KGC_REQUEST_FULL);
}

static void finish(struct kgc_heap *heap, const struct kgc_demand *demand, u64 start)
{
	demand->thread->restart.cycles = 0;
	kgc_director_note_allocation(heap);
	kgc_count(heap, delay, refill_delays, ktime_get_ns() - start - demand->waited_ns);
}

/* A thread that allocates much gets more at a time, up to a small share of the nursery. */
static size_t feed(struct kgc_heap *heap, struct kgc_thread *thread)
{
	size_t most = min(heap->space.layout.region_bytes, READ_ONCE(heap->policy.trigger) / 8);

	thread->appetite = max_t(size_t, min(2 * thread->appetite, most), MIN_BUFFER_BYTES);
	return ALIGN_DOWN(thread->appetite, KGC_WORD_BYTES);
}

void kgc_eden_retire(struct kgc_heap *heap, struct kgc_thread *thread)
{
	if (thread->appetite && kgc_thread_buffer_room(heap, thread) > thread->appetite / 2)
		thread->appetite /= 4;
	kgc_thread_set_buffer(heap, thread, 0, 0);
}

int kgc_eden_refill(struct kgc_heap *heap, struct kgc_thread *thread,
		    const struct kgc_ioc_alloc *arg)
{
	struct kgc_demand demand = { .thread = thread };
	size_t least = kgc_object_bytes(arg->bytes);
	unsigned long offset;
	size_t most = 0;
	long bytes;
	u64 start;
	int err;

	err = arg->bytes > KGC_INLINE_BYTES ? -EINVAL : check_request(heap, arg);
	err = err ?: kgc_thread_enter(heap, thread);
	if (err)
		return err;
	/* The thread may have come only because it was armed. */
	kgc_director_note_write(heap, thread);
	if (kgc_thread_buffer_room(heap, thread) < least)
		most = feed(heap, thread);
	kgc_thread_leave(thread);
	if (!most)
		return 0;

	err = apply_stress(heap, thread);
	if (err)
		return err;
	start = ktime_get_ns();
	most = max(kgc_pacer_pace(heap, &demand, most), OBJECTS_PER_BUFFER * least);
	bytes = get_piece(heap, &demand, least, heap->stress ? least : most, &offset);
	if (bytes < 0)
		return bytes;
	kgc_thread_set_buffer(heap, thread, offset, offset + bytes);
	kgc_director_note_write(heap, thread);
	kgc_thread_leave(thread);
	finish(heap, &demand, start);
	return 0;
}

/* These two return with the thread's lock held, unless they fail. */
static int alloc_medium(struct kgc_heap *heap, struct kgc_demand *demand,
			const struct kgc_ioc_alloc *arg, unsigned long *object)
{
	size_t bytes = kgc_object_bytes(arg->bytes);
	long got = get_piece(heap, demand, bytes, bytes, object);
	struct kgc_region *region;
	u64 *words;

	if (got < 0)
		return got;
	region = kgc_space_region(&heap->space, *object);
	words = kgc_region_word(region, *object - region->offset);
	words[0] = kgc_header(arg->type, arg->bytes, false);
	memset(words + 1, 0, bytes - KGC_HEADER_BYTES);
	return 0;
}

static int alloc_large(struct kgc_heap *heap, struct kgc_demand *demand,
		       const struct kgc_ioc_alloc *arg, unsigned long *object)
{
	struct kgc_region *region;
	int err;

	demand->large_bytes = kgc_object_bytes(arg->bytes);
	region = kgc_pacer_take(heap, demand);
	if (IS_ERR(region))
		return PTR_ERR(region);
	err = kgc_thread_enter(heap, demand->thread);
	if (err) {
		kgc_space_free(&heap->space, region);
		return err;
	}
	*kgc_region_word(region, 0) = kgc_header(arg->type, arg->bytes, true);
	__set_bit(0, region->valid);
	*object = region->offset;
	publish(heap, region);
	return 0;
}

int kgc_eden_alloc(struct kgc_heap *heap, struct kgc_thread *thread,
		   const struct kgc_ioc_alloc *arg)
{
	struct kgc_demand demand = { .thread = thread };
	size_t bytes = kgc_object_bytes(arg->bytes);
	int err = check_request(heap, arg) ?: apply_stress(heap, thread);
	u64 start = ktime_get_ns();
	unsigned long object;

	if (err)
		return err;
	kgc_pacer_pace(heap, &demand, bytes);
	if (bytes > kgc_layout_small_limit(&heap->space.layout))
		err = alloc_large(heap, &demand, arg, &object);
	else
		err = alloc_medium(heap, &demand, arg, &object);
	if (err)
		return err;
	kgc_thread_hand(heap, thread, object, bytes);
	kgc_director_note_write(heap, thread);
	kgc_thread_leave(thread);
	finish(heap, &demand, start);
	return 0;
}
