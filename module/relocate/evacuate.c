// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitmap.h>
#include <linux/sched.h>

#include "base/loop.h"
#include "heap/cards.h"
#include "relocate/copy.h"
#include "relocate/evacuate.h"

/* The cards of a large object are dirtied this much at a time, with a chance to reschedule. */
#define CARD_STEP_BYTES		SZ_256K

void kgc_relocation_age(struct kgc_relocation *relocation, struct kgc_region *region)
{
	struct kgc_heap *heap = relocation->heap;
	unsigned long at;

	if (!kgc_relocation_promotes(relocation, region)) {
		region->age++;
		return;
	}
	/* The next card scan finds out which slots need theirs. */
	for (at = 0; region->has_slots && at < region->bytes; at += CARD_STEP_BYTES) {
		kgc_cards_dirty(&heap->space, heap->phase.card_table, region->offset + at,
				min_t(size_t, region->bytes - at, CARD_STEP_BYTES));
		cond_resched();
	}
	if (relocation->old_marking) {
		bitmap_copy(region->marks, region->valid, region->nr_starts);
		atomic_long_set(&region->marked_bytes, atomic_long_read(&region->live_bytes));
	}
	region->ripe = false;
	kgc_region_drop_residents(region);
	kgc_region_publish(region, KGC_OLD);
}

void kgc_relocation_offer_holes(struct kgc_relocation *relocation, struct kgc_region *region)
{
	if (region->state == KGC_OLD && !relocation->old_marking && !relocation->heap->stress)
		kgc_holes_add(relocation->holes, region);
}

/* Leaves valid the objects that stayed, and flips their bit back. */
static void keep_self_forwarded(struct kgc_space *space, struct kgc_region *region)
{
	unsigned long bit;
	size_t live = 0;

	for_each_set_bit(bit, region->valid, region->nr_starts) {
		u64 *header = kgc_region_word(region, bit * KGC_WORD_BYTES);
		u64 word = READ_ONCE(*header);

		if (!(word & KGC_HEADER_SELF_FORWARDED)) {
			__clear_bit(bit, region->valid);
			continue;
		}
		/* The owner may have set the bit itself. */
		kgc_space_will_write(space, region->offset + bit * KGC_WORD_BYTES,
				     KGC_HEADER_BYTES);
		clear_bit(ilog2(KGC_HEADER_SELF_FORWARDED), (unsigned long *)header);
		live += kgc_region_fit(region, bit * KGC_WORD_BYTES, word);
	}
	atomic_long_set(&region->live_bytes, min(live, region->bytes));
}

/* If copies have gone into the reserve, filling the holes they left would use it up for good. */
static bool reserve_is_whole(const struct kgc_space *space)
{
	return kgc_space_used(space) <= kgc_space_mutator_limit(space);
}

static void dispose_of_kept(struct kgc_relocation *relocation, struct kgc_region *region)
{
	/*
	 * The next cycle that chooses it will most likely empty a region that only loads have kept.
	 * Reusing its holes would make residents of their objects, and so keep it for good.
	 */
	bool is_passing = !region->held && !region->stayed && relocation->recycle;
	bool sparse;

	keep_self_forwarded(&relocation->heap->space, region);
	sparse = atomic_long_read(&region->live_bytes) < region->bytes / 2;
	WRITE_ONCE(region->kept, false);
	region->held = false;
	region->stayed = true;
	/* A sparse region that stays young is chosen again by the next minor cycle. */
	if (region->state == KGC_YOUNG && (!sparse || !relocation->recycle || region->ripe))
		kgc_relocation_age(relocation, region);
	else if (region->state == KGC_YOUNG && kgc_region_is_roomy(region) &&
		 region->committed == region->bytes && reserve_is_whole(&relocation->heap->space))
		kgc_eden_recycle(relocation->holes->eden, region);
	if (!is_passing)
		kgc_relocation_offer_holes(relocation, region);
}

void kgc_relocation_put_region(struct kgc_relocation *relocation, struct kgc_region *region)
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
		dispose_of_kept(relocation, region);
	else
		kgc_space_free(&relocation->heap->space, region);
	kgc_events_note_progress(&relocation->heap->events);
}

bool kgc_evacuate_block(struct kgc_copier *copier, struct kgc_region *region)
{
	struct kgc_relocation *relocation = copier->relocation;
	unsigned long block;

	spin_lock(&relocation->lock);
	region = region ?: list_first_entry_or_null(&relocation->chosen, struct kgc_region, link);
	if (!region || region->cursor == region->bytes) {
		spin_unlock(&relocation->lock);
		return false;
	}
	block = region->cursor;
	region->cursor += KGC_BLOCK_BYTES;
	if (region->cursor == region->bytes)
		list_del(&region->link);
	spin_unlock(&relocation->lock);

	kgc_copy_range(copier, region, block, block + KGC_BLOCK_BYTES);
	kgc_relocation_put_region(relocation, region);
	return true;
}

static bool evacuate_slice(struct kgc_job *job, unsigned int worker)
{
	struct kgc_relocation *relocation = container_of(job, struct kgc_relocation, job);

	return kgc_evacuate_block(&relocation->copiers[worker], NULL);
}

static bool evacuate_has_work(struct kgc_job *job)
{
	return !list_empty(&container_of(job, struct kgc_relocation, job)->chosen);
}

void kgc_relocation_init(struct kgc_relocation *relocation, struct kgc_workers *workers,
			 struct kgc_holes *holes, struct kgc_pool *pool)
{
	unsigned int i;

	relocation->heap = workers->heap;
	relocation->workers = workers;
	relocation->holes = holes;
	relocation->pool = pool;
	/* A worker has nothing to hand back, since its buffers stay with it until the end. */
	relocation->job = (struct kgc_job){
		.has_work = evacuate_has_work,
		.slice = evacuate_slice,
	};
	init_rwsem(&relocation->tables_lock);
	mutex_init(&relocation->reserve_lock);
	spin_lock_init(&relocation->lock);
	INIT_LIST_HEAD(&relocation->chosen);
	mutex_init(&relocation->target_lock);
	for (i = 0; i < KGC_WORKER_NUMBERS; i++) {
		relocation->copiers[i].relocation = relocation;
		relocation->copiers[i].heap = workers->heap;
	}
}

static bool is_chosen(void *keeper, const struct kgc_region *region)
{
	return region->chosen;
}

static void keep_in_place(void *arg, struct kgc_region *region, unsigned long at)
{
	struct kgc_keeper *keeper = arg;

	WRITE_ONCE(region->held, true);
	if (kgc_self_forward(keeper->relocation, region, at))
		atomic_long_inc(&keeper->count);
}

struct kgc_root_visitor kgc_keeper_visitor(struct kgc_keeper *keeper)
{
	return (struct kgc_root_visitor){ is_chosen, keep_in_place, keeper, KGC_TRUST_ALL };
}

/* Returns how many objects it has kept. */
static u64 keep_immobile_in_place(struct kgc_relocation *relocation, struct kgc_region *region)
{
	unsigned long bit;
	u64 count = 0;

	WRITE_ONCE(region->held, true);
	for_each_set_bit(bit, region->valid, region->nr_starts) {
		unsigned long at = bit * KGC_WORD_BYTES;

		if (kgc_is_resident(region, at) ||
		    kgc_types_say(&relocation->heap->types, READ_ONCE(*kgc_region_word(region, at)),
				  KGC_TYPE_IMMOBILE))
			count += kgc_self_forward(relocation, region, at);
	}
	cond_resched();
	return count;
}

struct root_pass {
	struct kgc_roots *roots;
	const struct kgc_root_visitor *visitor;
};

static bool keep_some_roots(void *arg, unsigned int worker)
{
	struct root_pass *pass = arg;

	return kgc_roots_visit_some(pass->roots, pass->visitor);
}

static struct kgc_held keep_roots_in_place(struct kgc_relocation *relocation,
					   struct kgc_roots *roots)
{
	struct kgc_keeper keeper = { relocation };
	const struct kgc_root_visitor visitor = kgc_keeper_visitor(&keeper);
	struct root_pass pass = { roots, &visitor };
	struct kgc_region *region;
	struct kgc_held held = {};

	kgc_loop_until_done(relocation->workers, NULL, keep_some_roots, &pass);
	kgc_roots_drain(roots, &visitor);
	held.by_stacks = atomic_long_read(&keeper.count);
	kgc_roots_visit_pins(roots, &visitor);
	held.by_pins = atomic_long_read(&keeper.count) - held.by_stacks;
	list_for_each_entry(region, &relocation->chosen, link)
		if (region->residents || region->has_immobile)
			held.as_immobile += keep_immobile_in_place(relocation, region);
	return held;
}

struct kgc_held kgc_evacuate(struct kgc_relocation *relocation, struct kgc_roots *roots)
{
	struct kgc_held held = keep_roots_in_place(relocation, roots);
	struct kgc_workers *workers = relocation->workers;
	unsigned int i;

	if (kgc_heap_error(relocation->heap))
		return held;
	/* Pairs with the acquire in settle(). Litmus: copying. */
	smp_store_release(&relocation->copying, true);
	kgc_workers_run(workers, &relocation->job, NULL);

	kgc_delay_point(KGC_PER_STEP);
	down_write(&relocation->tables_lock);
	WRITE_ONCE(relocation->copying, false);
	for (i = 0; i < workers->nr_threads; i++)
		kgc_copier_retire(&relocation->copiers[i]);
	for (i = 0; i < workers->nr_assists; i++)
		kgc_copier_retire(&relocation->copiers[KGC_FIRST_ASSIST + i]);
	relocation->targets[KGC_YOUNG].region = NULL;
	relocation->refusals = 0;
	relocation->patient_until_ns = 0;
	up_write(&relocation->tables_lock);
	return held;
}
