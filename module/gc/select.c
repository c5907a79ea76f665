// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>

#include "gc/heap.h"
#include "gc/select.h"

#define OVERLAP	"live objects overlap: a slot points inside one, or a header was overwritten"

struct selection {
	enum kgc_compaction compaction;
	struct list_head chosen[KGC_GENERATIONS];
	unsigned int count[KGC_GENERATIONS];
};

static bool is_worth_copying(const struct kgc_heap *heap, const struct kgc_region *region,
			     enum kgc_compaction compaction)
{
	size_t live = atomic_long_read(&region->live_bytes);

	if (region->large || compaction == KGC_COMPACT_NOTHING)
		return false;
	if (heap->stress)
		return true;
	/* A trimmed region costs its addresses and bitmaps, whatever it has given back. */
	return kgc_policy_is_sparse(live, region->bytes, compaction == KGC_COMPACT_TIGHTLY);
}

static void leave_in_place(struct kgc_heap *heap, struct kgc_region *region)
{
	if (region->state == KGC_YOUNG)
		kgc_relocation_age(heap, region);
}

static void survey_young(struct kgc_survey *survey, const struct kgc_region *region, size_t live)
{
	survey->young += region->committed;
	survey->survived += live;
	if (region->age) {
		survey->aged += atomic_long_read(&region->live_bytes);
		survey->aged_survived += live;
	}
}

static void judge(struct kgc_heap *heap, struct kgc_region *region, struct selection *selection,
		  struct kgc_survey *survey)
{
	size_t live = atomic_long_read(&region->marked_bytes);
	int gen = region->state;

	if (gen == KGC_YOUNG)
		survey_young(survey, region, live);
	kgc_region_end_marking(region);

	if (live > region->bytes) {
		kgc_heap_fail(heap, OVERLAP);
	} else if (!live) {
		kgc_space_free(&heap->space, region);
		kgc_pacer_wake(heap);
	} else if (is_worth_copying(heap, region, selection->compaction) &&
		   selection->count[gen] < KGC_MAX_TABLES) {
		list_add_tail(&region->link, &selection->chosen[gen]);
		selection->count[gen]++;
	} else {
		leave_in_place(heap, region);
	}
}

/* Without memory for the tables, it makes do with fewer regions. */
static int build_tables(struct kgc_heap *heap, struct selection *selection, int gen)
{
	struct list_head *chosen = &selection->chosen[gen];
	struct kgc_region *region;
	int err;

	while ((err = kgc_tables_rebuild(&heap->space, &heap->tables[gen], gen, chosen)) ==
	       -ENOMEM) {
		unsigned int keep = selection->count[gen] / 2;

		for (; selection->count[gen] > keep; selection->count[gen]--) {
			region = list_last_entry(chosen, struct kgc_region, link);
			list_del(&region->link);
			leave_in_place(heap, region);
		}
	}
	if (err)
		return err;
	if (list_empty(chosen) && (gen == KGC_OLD || selection->compaction != KGC_COMPACT_SPARSE))
		kgc_tables_free(&heap->space, &heap->tables[gen], gen);

	heap->relocation.moving[gen] = !list_empty(chosen);
	list_for_each_entry(region, chosen, link) {
		region->chosen = true;
		atomic_set(&region->copiers, region->bytes / KGC_BLOCK_BYTES);
	}
	list_splice_tail(chosen, &heap->relocation.chosen);
	return 0;
}

int kgc_select(struct kgc_heap *heap, bool full, enum kgc_compaction compaction,
	       struct kgc_survey *survey)
{
	struct kgc_relocation *relocation = &heap->relocation;
	struct selection selection = { .compaction = compaction };
	struct kgc_region *region;
	unsigned long index;
	int err;

	INIT_LIST_HEAD(&selection.chosen[KGC_YOUNG]);
	INIT_LIST_HEAD(&selection.chosen[KGC_OLD]);
	relocation->tenure = compaction == KGC_COMPACT_SPARSE ? heap->policy.tenure : 0;
	relocation->recycle = compaction == KGC_COMPACT_SPARSE && !heap->stress;
	relocation->moving[KGC_OLD] = false;
	if (full)
		relocation->targets[KGC_OLD].region = NULL;

	kgc_for_each_region(&heap->space, region, index) {
		if (!region->fresh && (full || region->state == KGC_YOUNG))
			judge(heap, region, &selection, survey);
		kgc_director_breathe(heap);
	}

	down_write(&relocation->tables_lock);
	err = kgc_heap_error(heap) ?: build_tables(heap, &selection, KGC_YOUNG);
	if (!err && full)
		err = build_tables(heap, &selection, KGC_OLD);
	if (err == -EUCLEAN)
		kgc_heap_fail(heap, OVERLAP);
	if (!err && relocation->targets[KGC_OLD].region)
		kgc_copy_number_target(heap, relocation->targets[KGC_OLD].region);
	up_write(&relocation->tables_lock);
	return err;
}
