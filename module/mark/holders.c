// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/slab.h>

#include "mark/holders.h"
#include "os/task.h"

/* The list may take this much, and as much as the heap, where no object is smaller than a pair. */
#define MIN_LIST_BYTES	SZ_8M

/* Chunks and batches hold whole pairs, since both have an even number of words. */
#define BATCH_WORDS	32

void kgc_holders_init(struct kgc_holders *holders, struct kgc_threads *threads)
{
	holders->threads = threads;
	kgc_worklist_init(&holders->list);
}

void kgc_holders_forget(struct kgc_holders *holders)
{
	kgc_worklist_empty(&holders->threads->heap->chunks, &holders->list);
	memset(holders->last, 0, sizeof(holders->last));
	kvfree(holders->thread_ids);
	holders->thread_ids = NULL;
	holders->overflowed = false;
}

static void add(struct kgc_holders *holders, enum kgc_record_kind kind, unsigned long object,
		u64 value)
{
	const u64 pair[2] = { object, kind | value << KGC_RECORD_PLACE_SHIFT };
	struct kgc_heap *heap = holders->threads->heap;

	if (holders->overflowed || !memcmp(pair, holders->last, sizeof(pair)))
		return;
	memcpy(holders->last, pair, sizeof(pair));
	holders->overflowed = kgc_worklist_add(&heap->chunks, &holders->list, pair, 2,
					       MIN_LIST_BYTES + kgc_space_used(&heap->space)) != 2;
}

void kgc_holders_name_threads(struct kgc_holders *holders)
{
	struct kgc_threads *threads = holders->threads;
	struct kgc_thread *thread;

	holders->thread_ids = kvcalloc(KGC_MAX_THREADS, sizeof(int), KGC_GFP_QUIET);
	if (!holders->thread_ids) {
		holders->overflowed = true;
		return;
	}
	mutex_lock(&threads->lock);
	list_for_each_entry(thread, &threads->all, link)
		holders->thread_ids[thread->number] = kgc_thread_id(thread);
	mutex_unlock(&threads->lock);
}

/* A root of unknown source, or of a thread that has gone, gets no record. */
void kgc_holders_add_root(struct kgc_holders *holders, unsigned long object)
{
	u32 source = holders->source;

	if (holders->overflowed || source == KGC_SOURCE_UNKNOWN)
		return;
	if (source >= KGC_SOURCE_RANGE)
		add(holders, KGC_RECORD_RANGE, object, source - KGC_SOURCE_RANGE);
	else if (holders->thread_ids[source])
		add(holders, KGC_RECORD_THREAD, object, holders->thread_ids[source]);
}

void kgc_holders_add_owned(struct kgc_holders *holders, unsigned long object, unsigned long owner)
{
	add(holders, KGC_RECORD_OWNED, object, owner / KGC_WORD_BYTES);
}

static bool is_marked(const struct kgc_heap *heap, unsigned long object)
{
	return kgc_is_marked(kgc_space_region(&heap->space, object), object);
}

static void add_queue(void *arg, struct list_head *objects)
{
	struct kgc_holders *holders = arg;
	struct kgc_heap *heap = holders->threads->heap;
	struct kgc_finalizer *entry;
	unsigned long object;

	list_for_each_entry(entry, objects, link) {
		if (kgc_resolve(heap, entry->ref, &object))
			add(holders, KGC_RECORD_QUEUE, object, entry->queue);
		cond_resched();
	}
}

/* What an owner held is not marked if both have died. Nothing in the list has been freed yet. */
static void write_pair(struct kgc_heap *heap, struct kgc_pen *pen, const u64 *pair)
{
	enum kgc_record_kind kind = pair[1] & KGC_RECORD_KIND_MASK;
	u64 value = pair[1] >> KGC_RECORD_PLACE_SHIFT;

	if (is_marked(heap, pair[0]) &&
	    (kind != KGC_RECORD_OWNED || is_marked(heap, value * KGC_WORD_BYTES)))
		kgc_pen_record(pen, kind, pair[0], value);
}

/* A region in which threads are allocating cannot be searched. */
static bool is_settled(void *pen, const struct kgc_region *region)
{
	return !region->fresh;
}

static void write_pin(void *pen, struct kgc_region *region, unsigned long at)
{
	if (kgc_is_marked(region, region->offset + at))
		kgc_pen_record(pen, KGC_RECORD_PIN, region->offset + at, 0);
}

void kgc_holders_write(struct kgc_holders *holders, struct kgc_queues *queues,
		       struct kgc_roots *roots, struct kgc_pen *pen)
{
	const struct kgc_root_visitor pins = { is_settled, write_pin, pen };
	struct kgc_heap *heap = roots->heap;
	u64 batch[BATCH_WORDS];
	size_t i, count;

	kgc_queues_visit(queues, add_queue, holders);
	if (holders->overflowed) {
		kgc_pen_fail(pen, -ENOMEM);
		return;
	}
	while (!pen->stopped &&
	       (count = kgc_worklist_take(&heap->chunks, &holders->list, batch, BATCH_WORDS))) {
		for (i = 0; i < count; i += 2)
			write_pair(heap, pen, batch + i);
		cond_resched();
	}
	kgc_roots_visit_pins(roots, &pins);
}
