// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/ktime.h>
#include <linux/sched/signal.h>

#include "relocate/copy.h"
#include "relocate/evacuate.h"
#include "relocate/heal.h"

/* What a thread copies around the object that it needs, since it will soon want those too. */
#define NEIGHBOURHOOD_BYTES	SZ_16K

/* Longer than the driver takes to wake and to hold the roots in place. */
#define PATIENCE_NS		NSEC_PER_MSEC

/* Longer than it waits for a busy CPU, and far shorter than the stalls that are then at stake. */
#define TIGHT_PATIENCE_NS	(20 * NSEC_PER_MSEC)

/*
 * One object that stays keeps its whole region, and a thread that reads all over the heap would
 * touch every region within a millisecond. So loads wait for the copying to begin, but only
 * briefly and once for each relocation, since another thread may be slow to answer.
 */
static void await_copying(struct kgc_relocation *relocation)
{
	u64 now = ktime_get_ns();
	u64 until = now + (relocation->must_free ? TIGHT_PATIENCE_NS : PATIENCE_NS);

	until = cmpxchg(&relocation->patient_until_ns, 0, until) ?: until;
	if (now < until)
		wait_event_interruptible_hrtimeout(relocation->heap->events.progress_wait,
						   READ_ONCE(relocation->copying),
						   ns_to_ktime(until - now));
}

static void copy_for_load(struct kgc_copier *copier, struct kgc_region *region, unsigned long at,
			  bool whole)
{
	/* Once a region has to stay, the rest of it is no more urgent than any other. */
	while (whole && !READ_ONCE(region->kept) && !kgc_heap_error(copier->heap) &&
	       !fatal_signal_pending(current) && kgc_evacuate_block(copier, region))
		cond_resched();
	/* Another thread may still be at work on the object's block. */
	at = ALIGN_DOWN(at, NEIGHBOURHOOD_BYTES);
	kgc_copy_range(copier, region, at, at + NEIGHBOURHOOD_BYTES);
}

/* The entry of @object was empty, so its region is chosen unless it has just been finished. */
static void settle(struct kgc_relocation *relocation, unsigned long object, bool whole)
{
	struct kgc_region *region = kgc_space_region(&relocation->heap->space, object);
	unsigned long at = object - region->offset;
	int worker = -EBUSY;

	lockdep_assert_held(&relocation->tables_lock);
	kgc_delay_point(KGC_PER_REGION);
	if (!atomic_inc_not_zero(&region->copiers)) {
		/* Pairs with the decrement in kgc_relocation_put_region(). Litmus: region_done. */
		smp_rmb();
		return;
	}
	/* Pairs with the release in kgc_evacuate(). Litmus: copying. */
	if (smp_load_acquire(&relocation->copying))
		worker = kgc_workers_begin_assist(relocation->workers);
	if (worker >= 0) {
		copy_for_load(&relocation->copiers[worker], region, at, whole);
		kgc_workers_end_assist(relocation->workers, worker);
	} else {
		kgc_self_forward(relocation, region, at);
	}
	kgc_relocation_put_region(relocation, region);
}

/*
 * Copying a part of a region frees nothing, so the reserve should not pay for it, and leaving that
 * part in place would keep the region. So with no room to spare, a load empties the whole region.
 * The room is an estimate: if other threads take it meanwhile, copies may fail in this cycle.
 */
static bool must_empty_region(struct kgc_relocation *relocation, unsigned long object)
{
	struct kgc_space *space = &relocation->heap->space;

	return !READ_ONCE(kgc_space_region(space, object)->kept) &&
	       kgc_space_used(space) + space->layout.region_bytes >
	       kgc_pool_spare_limit(relocation->pool);
}

static int forward(struct kgc_heap *heap, kgc_ref_t ref, u64 colours, unsigned long *object)
{
	return kgc_forward(heap->tables, &heap->space.layout, ref, colours, true, object);
}

/*
 * Loads take turns at the reserve, which is small. One that waits holds no copier, or the workers
 * could not free its region. By its turn they may have copied the object, or made room.
 */
static int empty_region_in_turn(struct kgc_relocation *relocation, kgc_ref_t ref, u64 colours,
				unsigned long *object)
{
	int err;

	if (mutex_lock_killable(&relocation->reserve_lock))
		return -EINTR;
	err = forward(relocation->heap, ref, colours, object);
	if (err == -EAGAIN && must_empty_region(relocation, *object)) {
		settle(relocation, *object, true);
		err = forward(relocation->heap, ref, colours, object);
	}
	mutex_unlock(&relocation->reserve_lock);
	return err;
}

int kgc_heal(struct kgc_relocation *relocation, kgc_ref_t ref, u64 colours, unsigned long *object)
{
	struct kgc_heap *heap = relocation->heap;
	const struct kgc_layout *layout = &heap->space.layout;
	int err;

	if (kgc_ref_object(layout, ref) >= layout->heap_bytes)
		return -EINVAL;
	if (down_read_killable(&relocation->tables_lock))
		return -EINTR;
	err = kgc_heap_error(heap) ?: forward(heap, ref, colours, object);
	if (err == -EAGAIN && !READ_ONCE(relocation->copying))
		await_copying(relocation);
	if (err == -EAGAIN && must_empty_region(relocation, *object))
		err = empty_region_in_turn(relocation, ref, colours, object);
	if (err == -EAGAIN) {
		settle(relocation, *object, false);
		err = forward(heap, ref, colours, object);
	}
	up_read(&relocation->tables_lock);
	return err ?: kgc_space_holder(&heap->space, *object) ? 0 : -EINVAL;
}
