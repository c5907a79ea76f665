// SPDX-License-Identifier: GPL-2.0
#include <linux/bitmap.h>
#include <linux/sched.h>

#include "gc/heap.h"
#include "gc/roots.h"
#include "heap/cards.h"

/* What a thread copies around the object that it needs. */
#define NEIGHBOURHOOD_BYTES	SZ_16K

/* Holes are worth allocating in if they are this large on average. */
#define MIN_HOLE_BYTES		SZ_1K

void kgc_relocation_init(struct kgc_relocation *relocation)
{
	init_rwsem(&relocation->tables_lock);
	spin_lock_init(&relocation->lock);
	INIT_LIST_HEAD(&relocation->chosen);
	mutex_init(&relocation->target_lock);
}

void kgc_relocation_age(struct kgc_heap *heap, struct kgc_region *region)
{
	unsigned long at;

	if (!kgc_relocation_promotes(&heap->relocation, region)) {
		region->age++;
		return;
	}
	/* The next card scan finds out which slots need theirs. */
	for (at = 0; region->has_slots && at < region->bytes; at += SZ_256K) {
		kgc_cards_dirty(&heap->space, heap->phase.card_table, region->offset + at,
				min_t(size_t, region->bytes - at, SZ_256K));
		cond_resched();
	}
	if (heap->marking.active[KGC_OLD]) {
		bitmap_copy(region->marks, region->valid, region->nr_starts);
		atomic_long_set(&region->marked_bytes, atomic_long_read(&region->live_bytes));
	}
	kgc_region_publish(region, KGC_OLD);
}

/* Leaves valid the objects that stayed, and flips their bit back. Returns how many. */
static unsigned long keep_self_forwarded(struct kgc_region *region)
{
	unsigned long bit, count = 0;
	size_t live = 0;

	for_each_set_bit(bit, region->valid, region->nr_starts) {
		u64 *header = kgc_region_word(region, bit * KGC_WORD_BYTES);
		u64 word = READ_ONCE(*header);

		if (!(word & KGC_HEADER_SELF_FORWARDED)) {
			__clear_bit(bit, region->valid);
			continue;
		}
		clear_bit(ilog2(KGC_HEADER_SELF_FORWARDED), (unsigned long *)header);
		live += kgc_region_fit(region, bit * KGC_WORD_BYTES, word);
		count++;
	}
	atomic_long_set(&region->live_bytes, min(live, region->bytes));
	return count;
}

/* If copies have gone into the reserve, filling the holes they left would use it up for good. */
static bool reserve_is_whole(const struct kgc_heap *heap)
{
	return kgc_space_used(&heap->space) <= kgc_pacer_limit(heap);
}

static void dispose_of_kept(struct kgc_heap *heap, struct kgc_region *region)
{
	unsigned long count = keep_self_forwarded(region);
	bool sparse = atomic_long_read(&region->live_bytes) < region->bytes / 2;

	region->kept = false;
	if (region->state == KGC_OLD)
		return;
	/* A sparse region that stays young is chosen again by the next minor cycle. */
	if (!sparse || !heap->relocation.recycle)
		kgc_relocation_age(heap, region);
	else if (count <= region->bytes / MIN_HOLE_BYTES && region->committed == region->bytes &&
		 reserve_is_whole(heap))
		kgc_eden_recycle(heap, region);
}

static void put_region(struct kgc_heap *heap, struct kgc_region *region)
{
	/*
	 * Fully ordered, so all entries are seen by whoever finds it zero.
	 * Litmus: region_done, region_reuse.
	 */
	if (!atomic_dec_and_test(&region->copiers))
		return;
	kgc_delay_point(KGC_PER_REGION);
	region->chosen = false;
	if (region->kept)
		dispose_of_kept(heap, region);
	else
		kgc_space_free(&heap->space, region);
	kgc_pacer_wake(heap);
}

static bool relocate_slice(struct kgc_worker *worker)
{
	struct kgc_relocation *relocation = &worker->heap->relocation;
	struct kgc_region *region;
	unsigned long block;

	spin_lock(&relocation->lock);
	region = list_first_entry_or_null(&relocation->chosen, struct kgc_region, link);
	block = relocation->cursor;
	if (region)
		relocation->cursor = (block + KGC_BLOCK_BYTES) % region->bytes;
	if (region && !relocation->cursor)
		list_del(&region->link);
	spin_unlock(&relocation->lock);
	if (!region)
		return false;

	kgc_copy_range(&worker->copier, region, block, block + KGC_BLOCK_BYTES);
	put_region(worker->heap, region);
	return true;
}

static bool relocate_has_work(struct kgc_heap *heap)
{
	return !list_empty(&heap->relocation.chosen);
}

/* A worker's buffers stay with it until the end. */
static void relocate_leave(struct kgc_worker *worker)
{
}

static const struct kgc_job relocate_job = {
	.has_work = relocate_has_work,
	.slice = relocate_slice,
	.leave = relocate_leave,
};

static bool is_chosen(struct kgc_heap *heap, const struct kgc_region *region)
{
	return region->chosen;
}

static void keep_pinned(struct kgc_heap *heap, struct kgc_region *region, unsigned long at)
{
	heap->journal.open.pinned += kgc_self_forward(heap, region, at);
}

static void keep_on_stack(struct kgc_heap *heap, struct kgc_region *region, unsigned long at)
{
	heap->journal.open.on_stacks += kgc_self_forward(heap, region, at);
}

static const struct kgc_root_visitor keep_pins_in_place = {
	.wants = is_chosen,
	.visit = keep_pinned,
};

static const struct kgc_root_visitor keep_in_place = {
	.wants = is_chosen,
	.visit = keep_on_stack,
	.trust = KGC_TRUST_ALL,
	.for_pins = &keep_pins_in_place,
};

void kgc_relocation_run(struct kgc_heap *heap)
{
	struct kgc_relocation *relocation = &heap->relocation;
	struct kgc_crew *crew = &heap->crew;
	unsigned int i;

	kgc_roots_drain(heap, &keep_in_place);
	if (kgc_heap_error(heap))
		return;
	/* Pairs with the acquire in settle(). Litmus: copying. */
	smp_store_release(&relocation->copying, true);
	kgc_crew_run(heap, &relocate_job, NULL);

	kgc_delay_point(KGC_PER_STEP);
	down_write(&relocation->tables_lock);
	WRITE_ONCE(relocation->copying, false);
	for (i = 0; i < crew->nr_runners; i++)
		kgc_copier_retire(&crew->workers[i]->copier);
	for (i = 0; i < crew->nr_guests; i++)
		kgc_copier_retire(&crew->guests[i]->copier);
	relocation->targets[KGC_YOUNG].region = NULL;
	up_write(&relocation->tables_lock);
}

/* The entry of @object was empty, so its region is chosen unless it has just been finished. */
static void settle(struct kgc_heap *heap, unsigned long object)
{
	struct kgc_region *region = kgc_space_region(&heap->space, object);
	unsigned long at = object - region->offset;
	struct kgc_worker *guest = NULL;

	kgc_delay_point(KGC_PER_REGION);
	if (!atomic_inc_not_zero(&region->copiers)) {
		/* Pairs with the decrement in put_region(). Litmus: region_done. */
		smp_rmb();
		return;
	}
	/* Pairs with the release in kgc_relocation_run(). Litmus: copying. */
	if (smp_load_acquire(&heap->relocation.copying))
		guest = kgc_crew_take_guest(&heap->crew);
	if (guest) {
		at = ALIGN_DOWN(at, NEIGHBOURHOOD_BYTES);
		guest->copier.for_load = true;
		kgc_copy_range(&guest->copier, region, at, at + NEIGHBOURHOOD_BYTES);
		guest->copier.for_load = false;
		kgc_crew_put_guest(guest);
	} else {
		kgc_self_forward(heap, region, at);
	}
	put_region(heap, region);
}

static int follow_locked(struct kgc_heap *heap, u64 stale, unsigned long *object)
{
	const struct kgc_layout *layout = &heap->space.layout;
	const struct kgc_tables *tables;
	struct kgc_table table;
	const u32 *entry;

	tables = kgc_tables_select(heap->tables, layout, *object, stale, &table);
	if (!tables)
		return 0;
	entry = kgc_table_entry(&table, *object & (layout->region_bytes - 1));
	if (!entry)
		return -EINVAL;
	if (!READ_ONCE(*entry))
		settle(heap, *object);
	*object = kgc_entry_object(tables, layout, kgc_forwarding_read(entry));
	return 0;
}

int kgc_relocation_follow(struct kgc_heap *heap, struct kgc_thread *thread, kgc_ref_t ref,
			  unsigned long *object)
{
	const struct kgc_layout *layout = &heap->space.layout;
	int err;

	*object = kgc_ref_object(layout, ref);
	if (*object >= layout->heap_bytes)
		return -EINVAL;
	if (down_read_killable(&heap->relocation.tables_lock))
		return -EINTR;
	err = kgc_heap_error(heap) ?:
	      follow_locked(heap, kgc_ref_bits(ref) & ~thread->phase.colours, object);
	up_read(&heap->relocation.tables_lock);
	return err ?: kgc_space_holder(&heap->space, *object) ? 0 : -EINVAL;
}
