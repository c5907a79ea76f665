// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/slab.h>

#include "base/loop.h"
#include "mark/holders.h"
#include "mark/mark.h"
#include "mark/remembered.h"
#include "mark/scan.h"

/* What a slice reads of a long SATB queue before its own work. */
#define LONG_QUEUE_BATCHES	8

static struct kgc_marking *marking_of(struct kgc_job *job)
{
	return container_of(job, struct kgc_marking, job);
}

static bool scan_some(struct kgc_marker *marker, int gen)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];

	if (!stack->count && !kgc_marker_refill(marker, gen))
		return false;
	kgc_scan_tasks(marker, gen);
	if (stack->count > 1 && kgc_workers_are_hungry(marker->marking->workers) &&
	    !kgc_worklist_bytes(kgc_marker_worklist(marker, gen)))
		kgc_marker_share(marker, gen, stack->count / 2);
	return true;
}

/* During the handshake before a minor relocation. Such an object is young, and so decided. */
static bool awaits_copying(const struct kgc_marker *marker, kgc_ref_t ref)
{
	const struct kgc_heap *heap = marker->heap;
	unsigned long object;

	return !marker->marking->active[KGC_YOUNG] &&
	       kgc_forward(heap->tables, &heap->space.layout, ref, heap->phase.colours, false,
			   &object) == -EAGAIN;
}

static bool read_some_satb(struct kgc_marker *marker, struct kgc_worklist *refs)
{
	size_t i, count = kgc_worklist_take(&marker->heap->chunks, refs, marker->batch,
					    KGC_MARK_BATCH);

	for (i = 0; i < count; i++) {
		kgc_ref_t ref = kgc_ref_in(marker->batch[i]);

		if (!awaits_copying(marker, ref))
			kgc_scan_ref(marker, ref, "a value that a store replaced");
	}
	return count;
}

static bool mark_slice(struct kgc_job *job, unsigned int worker)
{
	struct kgc_marking *marking = marking_of(job);
	struct kgc_marker *marker = marking->markers[worker];
	struct kgc_satb *satb = marking->satb;
	int i;

	/* Threads are waiting for this. It does not count as work, since it need never run out. */
	for (i = 0; i < LONG_QUEUE_BATCHES && kgc_satb_is_long(satb); i++)
		if (!read_some_satb(marker, &satb->due))
			read_some_satb(marker, &satb->newer);
	return scan_some(marker, KGC_YOUNG) || kgc_remembered_scan_some(marker) ||
	       (marking->tracing_old && scan_some(marker, KGC_OLD)) ||
	       read_some_satb(marker, &satb->due);
}

static bool mark_has_work(struct kgc_job *job)
{
	struct kgc_marking *marking = marking_of(job);

	return kgc_marking_grey_bytes(marking, KGC_YOUNG) ||
	       kgc_worklist_bytes(&marking->satb->due) ||
	       (READ_ONCE(marking->tracing_old) && kgc_marking_grey_bytes(marking, KGC_OLD)) ||
	       READ_ONCE(marking->card_end);
}

static void mark_leave(struct kgc_job *job, unsigned int worker)
{
	struct kgc_marking *marking = marking_of(job);
	struct kgc_marker *marker = marking->markers[worker];
	struct kgc_heap *heap = marker->heap;
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++) {
		if (marker->stacks[gen].count)
			kgc_marker_share(marker, gen, marker->stacks[gen].count);
		atomic_long_add(marker->scanned[gen], &marking->scanned[gen]);
	}
	kgc_liveness_flush(&marker->liveness, &heap->space);
	kgc_count(heap, add, objects_marked_young, marker->scanned[KGC_YOUNG]);
	kgc_count(heap, add, objects_marked_old, marker->scanned[KGC_OLD]);
	kgc_count(heap, add, cards_scanned, marker->cards);
	memset(marker->scanned, 0, sizeof(marker->scanned));
	marker->cards = 0;
}

static bool mark_prepare(struct kgc_job *job, unsigned int worker)
{
	struct kgc_marking *marking = marking_of(job);
	struct kgc_marker *marker;

	if (marking->markers[worker])
		return true;
	marker = kvzalloc(sizeof(*marker), KGC_GFP_QUIET);
	if (!marker)
		return false;
	marker->marking = marking;
	marker->heap = marking->heap;
	marker->worker = worker;
	marking->markers[worker] = marker;
	return true;
}

int kgc_marking_init(struct kgc_marking *marking, struct kgc_workers *workers,
		     struct kgc_satb *satb, bool verify)
{
	unsigned int i;

	BUILD_BUG_ON(KGC_MAX_HEAP_BYTES * 8 > BIT_ULL(KGC_TASK_SLICE_SHIFT));
	BUILD_BUG_ON(KGC_MAX_OBJECT_BYTES / KGC_TASK_SLICE_BYTES >
		     BIT_ULL(64 - KGC_TASK_SLICE_SHIFT));
	for (i = 0; i < KGC_WORKER_NUMBERS; i++) {
		kgc_worklist_init(&marking->grey[i].tasks[KGC_YOUNG]);
		kgc_worklist_init(&marking->grey[i].tasks[KGC_OLD]);
	}
	spin_lock_init(&marking->card_lock);
	kgc_weak_table_init(&marking->weak, workers->heap);
	marking->heap = workers->heap;
	marking->workers = workers;
	marking->satb = satb;
	marking->verify = verify;
	marking->job = (struct kgc_job){ mark_prepare, mark_has_work, mark_slice, mark_leave };

	for (i = 0; i < workers->nr_assists; i++)
		if (!mark_prepare(&marking->job, KGC_FIRST_ASSIST + i))
			return -ENOMEM;
	return mark_prepare(&marking->job, KGC_DRIVER) ? 0 : -ENOMEM;
}

void kgc_marking_discard(struct kgc_marking *marking)
{
	unsigned int worker = KGC_DRIVER;

	do {
		kgc_worklist_empty(&marking->heap->chunks, &marking->grey[worker].tasks[KGC_YOUNG]);
		kgc_worklist_empty(&marking->heap->chunks, &marking->grey[worker].tasks[KGC_OLD]);
		worker = kgc_workers_next(marking->workers, worker);
	} while (worker != KGC_DRIVER);
	kgc_satb_discard(marking->satb);
}

void kgc_marking_destroy(struct kgc_marking *marking)
{
	unsigned int i;

	kgc_marking_discard(marking);
	kgc_weak_table_destroy(&marking->weak);
	for (i = 0; i < KGC_WORKER_NUMBERS; i++)
		kvfree(marking->markers[i]);
}

static bool is_covered(void *arg, const struct kgc_region *region)
{
	struct kgc_marker *marker = arg;

	return kgc_marking_covers(marker->marking, region);
}

static void mark_root(void *marker, struct kgc_region *region, unsigned long at)
{
	kgc_mark(marker, region, region->offset + at);
}

static struct kgc_root_visitor visitor_for(struct kgc_marker *marker, enum kgc_trust trust)
{
	return (struct kgc_root_visitor){ is_covered, mark_root, marker, trust };
}

static void mark_and_tell(void *arg, struct kgc_region *region, unsigned long at)
{
	struct kgc_marker *marker = arg;

	kgc_holders_add_root(marker->marking->holders, region->offset + at);
	mark_root(marker, region, at);
}

struct kgc_root_visitor kgc_marking_stack_visitor(struct kgc_marking *marking, enum kgc_trust trust)
{
	struct kgc_root_visitor visitor = visitor_for(kgc_driver_marker(marking), trust);

	if (marking->holders) {
		visitor.visit = mark_and_tell;
		visitor.source = &marking->holders->source;
	}
	return visitor;
}

struct root_pass {
	struct kgc_marking *marking;
	struct kgc_roots *roots;
	enum kgc_trust trust;
};

static bool prepare_for_roots(void *arg, unsigned int worker)
{
	struct root_pass *pass = arg;

	return mark_prepare(&pass->marking->job, worker);
}

static bool mark_some_roots(void *arg, unsigned int worker)
{
	struct root_pass *pass = arg;
	struct kgc_marking *marking = pass->marking;
	const struct kgc_root_visitor visitor = visitor_for(marking->markers[worker], pass->trust);
	bool found = kgc_roots_visit_some(pass->roots, &visitor);

	/* Only the driver is sure to take part in the tracing. */
	if (worker != KGC_DRIVER)
		mark_leave(&marking->job, worker);
	return found;
}

void kgc_marking_mark_roots(struct kgc_marking *marking, struct kgc_roots *roots,
			    enum kgc_trust trust)
{
	const struct kgc_root_visitor of_stacks = kgc_marking_stack_visitor(marking, trust);
	const struct kgc_root_visitor visitor = visitor_for(kgc_driver_marker(marking), trust);
	struct root_pass pass = { marking, roots, trust };

	if (marking->holders)
		kgc_holders_name_threads(marking->holders);
	else
		kgc_loop_until_done(marking->workers, prepare_for_roots, mark_some_roots, &pass);
	kgc_roots_drain(roots, &of_stacks);
	kgc_roots_visit_pins(roots, &visitor);
}

void kgc_marking_read_satb(struct kgc_marking *marking)
{
	if (!marking->active[KGC_YOUNG] && !marking->active[KGC_OLD]) {
		kgc_satb_discard(marking->satb);
		return;
	}
	kgc_satb_make_due(marking->satb);
	while (read_some_satb(kgc_driver_marker(marking), &marking->satb->due))
		cond_resched();
}

/* Marks are only added meanwhile, and those that are get tasks of their own. */
static bool rescan_region(struct kgc_marking *marking, struct kgc_region *region,
			  const struct kgc_yield *yield)
{
	struct kgc_marker *marker = kgc_driver_marker(marking);
	unsigned long bit;

	WRITE_ONCE(region->overflowed, false);
	for_each_set_bit(bit, region->marks, region->nr_starts) {
		kgc_marker_push(marker, region->state,
				(region->offset + bit * KGC_WORD_BYTES) | KGC_TASK_COUNTED);
		if (marker->stacks[region->state].count >= KGC_MARK_BATCH &&
		    !kgc_workers_run(marking->workers, &marking->job, yield)) {
			WRITE_ONCE(region->overflowed, true);
			return false;
		}
	}
	return kgc_workers_run(marking->workers, &marking->job, yield);
}

static bool rescan(struct kgc_marking *marking, int gen, const struct kgc_yield *yield)
{
	struct kgc_region *region;
	unsigned long index;

	WRITE_ONCE(marking->overflowed[gen], false);
	kgc_for_each_region(&marking->heap->space, region, index) {
		if (region->state == gen && region->overflowed &&
		    !rescan_region(marking, region, yield)) {
			WRITE_ONCE(marking->overflowed[gen], true);
			return false;
		}
	}
	return true;
}

bool kgc_marking_drain(struct kgc_marking *marking, const struct kgc_yield *yield)
{
	bool drained;

	kgc_satb_make_due(marking->satb);
	drained = kgc_workers_run(marking->workers, &marking->job, yield);
	while (drained) {
		if (marking->overflowed[KGC_YOUNG])
			drained = rescan(marking, KGC_YOUNG, yield);
		else if (marking->overflowed[KGC_OLD] && marking->tracing_old)
			drained = rescan(marking, KGC_OLD, yield);
		else
			break;
	}
	return drained;
}
