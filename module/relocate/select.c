// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>

#include "base/loop.h"
#include "os/kthread.h"
#include "relocate/copy.h"
#include "relocate/evacuate.h"
#include "relocate/select.h"

#define OVERLAP	"live objects overlap: a slot points inside one, or a header was overwritten"

/* A region is sparse if this share of it is dead, or this one when compacting tightly. */
#define SPARSE_SHARE	4
#define TIGHT_SHARE	32

/* Regions are ranked by their benefit in this many steps. */
#define RANKS		32

/* Judging a region clears a bitmap or two, and filling its table takes ten times as long. */
#define JUDGED_PER_STEP	32
#define FILLED_PER_STEP	8

struct selection {
	struct kgc_relocation *relocation;
	bool full;
	enum kgc_compaction compaction;
	struct list_head chosen[KGC_GENERATIONS];
	unsigned int count[KGC_GENERATIONS];
};

bool kgc_is_sparse(size_t live, size_t bytes, bool tight)
{
	return live < bytes - bytes / (tight ? TIGHT_SHARE : SPARSE_SHARE);
}

static bool is_worth_copying(const struct kgc_heap *heap, const struct kgc_region *region,
			     enum kgc_compaction compaction)
{
	size_t live = atomic_long_read(&region->live_bytes);

	if (region->large || compaction == KGC_COMPACT_NOTHING)
		return false;
	if (heap->stress)
		return true;
	/* Healing would rewrite every old slot, and so end the sharing with forked children. */
	if (heap->space.lends && region->state == KGC_OLD && compaction == KGC_COMPACT_SPARSE)
		return false;
	/* A trimmed region costs its addresses and bitmaps, whatever it has given back. */
	return kgc_is_sparse(live, region->bytes, compaction == KGC_COMPACT_TIGHTLY);
}

static void leave_in_place(struct kgc_relocation *relocation, struct kgc_region *region)
{
	if (region->state == KGC_YOUNG)
		kgc_relocation_age(relocation, region);
	if (!region->large &&
	    kgc_is_sparse(atomic_long_read(&region->live_bytes), region->bytes, false))
		kgc_relocation_offer_holes(relocation, region);
}

static void count_survivors(const struct kgc_space *space, struct kgc_survival *survival)
{
	struct kgc_region *region;
	unsigned long index;

	kgc_for_each_region(space, region, index) {
		size_t live = atomic_long_read(&region->marked_bytes);

		if (READ_ONCE(region->fresh) || region->state != KGC_YOUNG)
			continue;
		survival->young += region->committed;
		survival->survived += live;
		if (region->age) {
			survival->aged += atomic_long_read(&region->live_bytes);
			survival->aged_survived += live;
		}
	}
}

static void judge(void *arg, struct kgc_region *region)
{
	const struct selection *selection = arg;
	struct kgc_heap *heap = selection->relocation->heap;
	size_t live = atomic_long_read(&region->marked_bytes);

	if (region->fresh || (!selection->full && region->state != KGC_YOUNG))
		return;
	kgc_region_end_marking(region);

	if (live > region->bytes) {
		kgc_heap_fail(heap, OVERLAP);
	} else if (!live) {
		kgc_space_free(&heap->space, region);
		kgc_events_note_progress(&heap->events);
	} else if (!is_worth_copying(heap, region, selection->compaction)) {
		leave_in_place(selection->relocation, region);
	} else if (kgc_tables_count(region)) {
		region->chosen = true;
	} else {
		kgc_heap_fail(heap, OVERLAP);
	}
}

static void list_chosen(struct selection *selection)
{
	struct kgc_region *region;
	unsigned long index;

	INIT_LIST_HEAD(&selection->chosen[KGC_YOUNG]);
	INIT_LIST_HEAD(&selection->chosen[KGC_OLD]);
	kgc_for_each_region(&selection->relocation->heap->space, region, index) {
		if (region->chosen) {
			list_add_tail(&region->link, &selection->chosen[region->state]);
			selection->count[region->state]++;
		}
	}
}

/* By the memory that emptying it would free. What was held in place before probably still is. */
static unsigned int rank_of(const struct kgc_region *region)
{
	size_t live = min_t(size_t, atomic_long_read(&region->live_bytes), region->committed);
	unsigned int rank = (region->committed - live) * (RANKS / 2) / (region->bytes + 1);

	return region->stayed ? rank : RANKS / 2 + rank;
}

/* Leaves chosen only the best @keep of generation @gen, in the order that they have. */
static void keep_the_best(struct selection *selection, int gen, unsigned int keep)
{
	unsigned int with_rank[RANKS] = {}, least = RANKS - 1;
	struct kgc_region *region, *next;

	if (selection->count[gen] <= keep)
		return;
	selection->count[gen] = keep;
	list_for_each_entry(region, &selection->chosen[gen], link)
		with_rank[rank_of(region)]++;
	for (; with_rank[least] < keep; least--)
		keep -= with_rank[least];

	list_for_each_entry_safe(region, next, &selection->chosen[gen], link) {
		if (rank_of(region) == least && keep) {
			keep--;
		} else if (rank_of(region) <= least) {
			list_del(&region->link);
			region->chosen = false;
			leave_in_place(selection->relocation, region);
		}
		cond_resched();
	}
}

/* Each generation may have half of the tables, and those that the other does not need. */
static void fit_tables(struct selection *selection)
{
	keep_the_best(selection, KGC_YOUNG,
		      KGC_MAX_TABLES - min_t(unsigned int, selection->count[KGC_OLD],
					     KGC_MAX_TABLES / 2));
	keep_the_best(selection, KGC_OLD, KGC_MAX_TABLES - selection->count[KGC_YOUNG]);
}

/* Without memory for the tables, it makes do with fewer regions. */
static void place_tables(struct selection *selection, int gen)
{
	struct kgc_relocation *relocation = selection->relocation;
	struct list_head *chosen = &selection->chosen[gen];
	struct kgc_heap *heap = relocation->heap;
	struct kgc_region *region;

	lockdep_assert_held_write(&relocation->tables_lock);
	while (kgc_tables_rebuild(&heap->space, &heap->tables[gen], gen, chosen,
				  selection->count[!gen]))
		keep_the_best(selection, gen, selection->count[gen] / 2);
	if (list_empty(chosen) && (gen == KGC_OLD || selection->compaction != KGC_COMPACT_SPARSE))
		kgc_tables_free(&heap->space, &heap->tables[gen], gen);

	relocation->moving[gen] = !list_empty(chosen);
	list_for_each_entry(region, chosen, link) {
		region->cursor = 0;
		atomic_set(&region->copiers, region->bytes / KGC_BLOCK_BYTES);
	}
	list_splice_tail(chosen, &relocation->chosen);
}

static void fill_table(void *arg, struct kgc_region *region)
{
	struct kgc_heap *heap = arg;

	if (region->chosen)
		kgc_tables_fill(&heap->tables[region->state], &heap->space.layout, region);
}

static bool copies_would_fit(const struct kgc_relocation *relocation)
{
	size_t bytes = kgc_space_used(&relocation->heap->space);
	struct kgc_region *region;

	list_for_each_entry(region, &relocation->chosen, link)
		bytes += atomic_long_read(&region->live_bytes);
	return bytes <= kgc_pool_spare_limit(relocation->pool);
}

/* A thread that forges a stale reference must not find a table that is still to be filled. */
static void build_tables(struct selection *selection)
{
	struct kgc_relocation *relocation = selection->relocation;
	int gen, oldest = selection->full ? KGC_OLD : KGC_YOUNG;
	struct kgc_heap *heap = relocation->heap;

	down_write(&relocation->tables_lock);
	for (gen = KGC_YOUNG; gen <= oldest; gen++)
		place_tables(selection, gen);
	if (relocation->targets[KGC_OLD].region)
		kgc_copy_number_target(relocation, relocation->targets[KGC_OLD].region);
	relocation->must_free = !copies_would_fit(relocation);
	relocation->began_short = kgc_space_is_short(&heap->space);
	up_write(&relocation->tables_lock);
	if (list_empty(&relocation->chosen))
		return;

	kgc_loop_over_regions(relocation->workers, FILLED_PER_STEP, fill_table, heap);
	down_write(&relocation->tables_lock);
	for (gen = KGC_YOUNG; gen <= oldest && !kgc_heap_error(heap); gen++)
		kgc_tables_open(&heap->tables[gen]);
	up_write(&relocation->tables_lock);
}

int kgc_select(struct kgc_relocation *relocation, const struct kgc_selection_plan *plan,
	       struct kgc_survival *survival)
{
	struct selection selection = { relocation, plan->full, plan->compaction };
	struct kgc_heap *heap = relocation->heap;

	relocation->old_marking = plan->old_marking;
	relocation->tenure = plan->compaction == KGC_COMPACT_SPARSE ? plan->tenure : 0;
	relocation->recycle = plan->compaction == KGC_COMPACT_SPARSE && !heap->stress;
	relocation->moving[KGC_OLD] = false;
	if (plan->full)
		relocation->targets[KGC_OLD].region = NULL;

	count_survivors(&heap->space, survival);
	kgc_loop_over_regions(relocation->workers, JUDGED_PER_STEP, judge, &selection);
	if (kgc_heap_error(heap))
		return kgc_heap_error(heap);
	list_chosen(&selection);
	fit_tables(&selection);
	build_tables(&selection);
	return kgc_heap_error(heap);
}

/* A few pages are worth a trim only if the reserve still needs them when the others are done. */
static bool is_worth_trimming(const struct kgc_space *space, const struct kgc_region *region,
			      bool for_reserve)
{
	if (kgc_is_sparse(atomic_long_read(&region->live_bytes), region->committed, true))
		return !for_reserve;
	return for_reserve && kgc_space_is_short(space);
}

/* Returns false if some trim has to wait. */
static bool trim_pass(struct kgc_heap *heap, bool for_reserve)
{
	struct kgc_space *space = &heap->space;
	struct kgc_region *region;
	bool complete = true;
	unsigned long index;

	kgc_for_each_region(space, region, index) {
		/* Threads may be allocating in the others, or the kernel zeroing there. */
		if (!region->fresh && !region->large && !region->walkable &&
		    is_worth_trimming(space, region, for_reserve))
			complete &= kgc_space_trim(space, region);
		kgc_kthread_pause();
		if (kgc_heap_error(heap))
			break;
		cond_resched();
	}
	return complete;
}

void kgc_trim_regions(struct kgc_relocation *relocation)
{
	struct kgc_heap *heap = relocation->heap;
	bool complete;

	relocation->targets[KGC_OLD].region = NULL;
	complete = trim_pass(heap, false);
	if (kgc_space_is_short(&heap->space) && !kgc_heap_error(heap))
		complete &= trim_pass(heap, true);
	if (complete || !kgc_space_is_short(&heap->space))
		relocation->holes->owe_reserve = false;
}
