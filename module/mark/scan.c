// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/prefetch.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "heap/cards.h"
#include "mark/scan.h"
#include "mark/verify.h"

/* Objects whose first line is on its way while earlier ones are scanned. */
#define PREFETCH_DEPTH	16

/* What one call scans, in bytes of objects: some tens of microseconds. */
#define BUDGET_BYTES	SZ_32K

static unsigned long slot_offset(const struct kgc_marker *marker, const u64 *slot)
{
	return marker->payload_offset + ((const void *)slot - marker->payload);
}

static noinline void bad_slot(struct kgc_marker *marker, const u64 *slot, u64 word,
			      const char *why)
{
	kgc_heap_fail(marker->heap, "the slot at offset %td of type \"%s\" holds %#llx, which %s",
		      (const void *)slot - marker->payload, marker->type ? marker->type->name : "?",
		      word, why);
}

static __always_inline bool holds_ref(const struct kgc_heap *heap, u64 word, bool tagged)
{
	return tagged ? kgc_is_tagged_ref(&heap->tagging, word) : word;
}

/*
 * Heals @slot, which held the reference @word, and returns the target's region or
 * NULL. A thread may write the slot at any time. A store logs what it overwrites
 * and a heal keeps the target, so it is right to go on with what was read; but
 * either may have left a young colour.
 */
static __always_inline struct kgc_region *heal(struct kgc_marker *marker, u64 *slot, u64 word,
					       bool tagged, unsigned long *object)
{
	struct kgc_heap *heap = marker->heap;
	const struct kgc_layout *layout = &heap->space.layout;
	struct kgc_region *region = kgc_resolve(heap, kgc_ref_in(word), object);
	bool young;
	u64 healed;

	if (unlikely(!(word & kgc_colours(layout, KGC_OLD)) || (!tagged && word & ~KGC_REF_BITS))) {
		bad_slot(marker, slot, word, "no store helper wrote");
		return NULL;
	}
	if (unlikely(!region) ||
	    (unlikely(marker->marking->verify) &&
	     !kgc_verify_target(heap, region, *object, word))) {
		bad_slot(marker, slot, word, "is not the start of a live object");
		return NULL;
	}

	kgc_delay_point(KGC_PER_OBJECT);
	young = region->state == KGC_YOUNG;
	healed = (word & ~KGC_REF_BITS) | kgc_ref_bits(kgc_good_ref(heap, region, *object));
	if (healed != word)
		kgc_space_will_write(&heap->space, slot_offset(marker, slot), sizeof(*slot));
	/*
	 * Relaxed, since locks have ordered the copy before this job on every CPU.
	 * Litmus: marker_heal, marker_recolour.
	 */
	if (healed != word && cmpxchg_relaxed(slot, word, healed) != word)
		young = true;
	if (young && marker->holder_is_old)
		kgc_card_dirty(&heap->space, heap->phase.card_table, slot_offset(marker, slot));
	return region;
}

/* A card scan leaves old targets alone: its object may be dead. */
static __always_inline bool may_mark(const struct kgc_marker *marker,
				     const struct kgc_region *region, bool card)
{
	return kgc_marking_covers(marker->marking, region) &&
	       !(card && region->state == KGC_OLD);
}

static __always_inline bool wanted(const struct kgc_marker *marker, u64 word, bool tagged,
				   bool card)
{
	const struct kgc_heap *heap = marker->heap;

	return holds_ref(heap, word, tagged) &&
	       (!card || (word & kgc_colours(&heap->space.layout, KGC_YOUNG)));
}

/*
 * @word was read from @slot, once. Its address dependency pairs with the release in the
 * owner's kgc__commit(). Litmus: store_load.
 */
static __always_inline void visit_strong(struct kgc_marker *marker, u64 *slot, u64 word,
					 bool tagged, bool card)
{
	struct kgc_region *region;
	unsigned long object;

	if (!wanted(marker, word, tagged, card))
		return;
	region = heal(marker, slot, word, tagged, &object);
	if (region && may_mark(marker, region, card))
		kgc_mark(marker, region, object);
}

/* Whether a weak slot of the present object can wait for the verdict on @region. */
static bool can_wait(const struct kgc_marker *marker, const struct kgc_region *region)
{
	const struct kgc_marking *marking = marker->marking;

	/* A young holder will have moved before the old generation is decided. */
	return !marking->closed &&
	       (region->state == KGC_YOUNG || marker->holder_is_old || marking->ending_old);
}

static void visit_weak(struct kgc_marker *marker, u64 *slot, bool card)
{
	u64 word = READ_ONCE(*slot);
	struct kgc_region *region;
	unsigned long object;

	if (!wanted(marker, word, false, card))
		return;
	region = heal(marker, slot, word, false, &object);
	if (!region || !may_mark(marker, region, card) || kgc_is_marked(region, object))
		return;
	if (!can_wait(marker, region) ||
	    !kgc_weak_defer(&marker->marking->weak, slot_offset(marker, slot), region->state))
		kgc_mark(marker, region, object);
}

/* The type guarantees that the word before @slot is its key. */
static void visit_dependent(struct kgc_marker *marker, u64 *slot, bool tagged, bool card)
{
	/*
	 * Pairs with the release in the owner's kgc__commit(); it writes the key first.
	 * Litmus: ephemeron_key.
	 */
	u64 word = smp_load_acquire(slot);
	u64 key_word = READ_ONCE(slot[-1]);
	struct kgc_region *region, *key_region;
	unsigned long object, key;

	if (!wanted(marker, word, tagged, card))
		return;
	if (!key_word) {
		kgc_space_will_write(&marker->heap->space, slot_offset(marker, slot),
				     sizeof(*slot));
		WRITE_ONCE(*slot, 0);
		return;
	}
	region = heal(marker, slot, word, tagged, &object);
	key_region = heal(marker, slot - 1, key_word, false, &key);
	if (!region || !key_region || !may_mark(marker, region, card))
		return;
	if (!may_mark(marker, key_region, card) || !can_wait(marker, key_region) ||
	    !kgc_weak_await(&marker->marking->weak, key_region, key, slot_offset(marker, slot),
			    tagged ? KGC_SLOT_VALUE : KGC_SLOT_REF))
		kgc_mark(marker, region, object);
}

static noinline void visit_rare(struct kgc_marker *marker, u64 *slot, u64 *end, u32 kind, bool card)
{
	for (; slot < end; slot++) {
		if (kind == KGC_SLOT_WEAK)
			visit_weak(marker, slot, card);
		else
			visit_dependent(marker, slot, kind == KGC_SLOT_DEPENDENT_VALUE, card);
	}
}

static __always_inline void visit_run(struct kgc_marker *marker, size_t start, size_t end,
				      u32 kind, bool card)
{
	u64 *slot = marker->payload + start;
	u64 *last = marker->payload + end;

	if (likely(kind == KGC_SLOT_REF))
		for (; slot < last; slot++)
			visit_strong(marker, slot, READ_ONCE(*slot), false, card);
	else if (kind == KGC_SLOT_VALUE)
		for (; slot < last; slot++)
			visit_strong(marker, slot, READ_ONCE(*slot), true, card);
	else
		visit_rare(marker, slot, last, kind, card);
}

static __always_inline void visit_traced_run(void *marker, size_t start, size_t end, u32 kind)
{
	visit_run(marker, start, end, kind, false);
}

static __always_inline void visit_remembered_run(void *marker, size_t start, size_t end, u32 kind)
{
	visit_run(marker, start, end, kind, true);
}

static noinline void bad_header(struct kgc_marker *marker, unsigned long object, u64 header)
{
	kgc_heap_fail(marker->heap,
		      "the header of the object at %#llx is %#llx: it was overwritten, or a slot points at no object",
		      kgc_object_address(&marker->heap->space.layout, object), header);
}

/*
 * Makes the object at @at the marker's present one. Returns its size, or 0 if the
 * heap has failed, and the length of the part that may hold slots.
 */
static __always_inline size_t open_object(struct kgc_marker *marker, struct kgc_region *region,
					  unsigned long at, size_t *length)
{
	u64 header = READ_ONCE(*kgc_region_word(region, at));
	const struct kgc_type_info *type = kgc_types_get(&marker->heap->types,
							 kgc_header_type(header));
	size_t payload = kgc_header_payload(header, region->large);
	size_t bytes = kgc_region_fit(region, at, header);

	if (unlikely(!bytes || !type || payload < type->fixed_bytes)) {
		bad_header(marker, region->offset + at, header);
		return 0;
	}
	marker->type = type;
	marker->payload = kgc_region_word(region, at + KGC_HEADER_BYTES);
	marker->payload_offset = region->offset + at + KGC_HEADER_BYTES;
	*length = ALIGN_DOWN(payload, KGC_WORD_BYTES);
	return bytes;
}

/* Marks from the slots that wait for @key. This changes the marker's present object. */
static void wake_waiters(struct kgc_marker *marker, int gen, unsigned long key)
{
	struct kgc_waiter *next, *waiter = kgc_weak_take_waiters(&marker->marking->weak, gen, key);

	for (; waiter; waiter = next) {
		next = waiter->next;
		kgc_scan_waiter(marker, waiter);
		kfree(waiter);
		cond_resched();
	}
}

/* Returns the work that it took, in bytes. */
static noinline size_t scan_task(struct kgc_marker *marker, int gen, struct kgc_region *region,
				 u64 task)
{
	struct kgc_heap *heap = marker->heap;
	unsigned long object = task & KGC_TASK_OBJECT;
	size_t from = (task >> KGC_TASK_SLICE_SHIFT) * KGC_TASK_SLICE_BYTES;
	size_t length, bytes, to;

	if (unlikely(READ_ONCE(region->awaited)) && !from) {
		wake_waiters(marker, gen, object);
		marker->holder_is_old = gen == KGC_OLD;
	}
	bytes = open_object(marker, region, object - region->offset, &length);
	if (unlikely(!bytes))
		return BUDGET_BYTES;
	if (task == object) {
		kgc_liveness_add(&marker->liveness, &heap->space, object, bytes);
		marker->scanned[gen]++;
	}

	if (unlikely(!READ_ONCE(region->has_slots)) && marker->type->nr_runs)
		WRITE_ONCE(region->has_slots, true);
	if (unlikely(marker->type->flags & KGC_TYPE_IMMOBILE) && !READ_ONCE(region->has_immobile))
		WRITE_ONCE(region->has_immobile, true);

	to = min(length, from + KGC_TASK_SLICE_BYTES);
	if (unlikely(marker->marking->verify))
		kgc_verify_data(heap, marker->type, marker->payload, from, to);
	else if (!marker->type->nr_runs)
		return KGC_MIN_OBJECT_BYTES;
	if (unlikely(to < length) && (marker->type->nr_runs > marker->type->nr_fixed_runs ||
				      to < marker->type->fixed_bytes))
		kgc_marker_push(marker, gen, task + BIT_ULL(KGC_TASK_SLICE_SHIFT));
	if (from >= to)
		return KGC_MIN_OBJECT_BYTES;
	kgc_type_visit(marker->type, from, to, marker, visit_traced_run);
	return KGC_HEADER_BYTES + to - from;
}

/*
 * The same for the common case, a first visit to a small object with a map of its
 * slots. Returns 0, having done nothing, for any other.
 *
 * Most of those slots point into the object's own region and have the right colours.
 * One subtraction shows that, and they need no lookup, heal or card.
 */
static __always_inline size_t scan_simple(struct kgc_marker *marker, int gen,
					  struct kgc_region *region, u64 task, u64 origin)
{
	struct kgc_heap *heap = marker->heap;
	unsigned long at = task - region->offset;
	const struct kgc_type_info *type;
	size_t payload, bytes;
	u64 *words, header, refs;

	if (unlikely(task & ~KGC_TASK_OBJECT || region->large || READ_ONCE(region->awaited) ||
		     !READ_ONCE(region->has_slots)))
		return 0;
	words = kgc_region_word(region, at);
	header = READ_ONCE(*words++);
	type = kgc_types_get(&heap->types, kgc_header_type(header));
	payload = kgc_header_payload(header, false);
	bytes = ALIGN(KGC_HEADER_BYTES + payload, KGC_WORD_BYTES);
	if (unlikely(!type || !type->refs || payload < type->fixed_bytes ||
		     bytes > region->bytes - at))
		return 0;

	kgc_liveness_add(&marker->liveness, &heap->space, task, bytes);
	marker->scanned[gen]++;
	origin += region->offset;
	for (refs = type->refs; refs; refs &= refs - 1) {
		u64 *slot = words + __ffs64(refs);
		u64 word = READ_ONCE(*slot);

		/* The rotation sends a misaligned one out of range. */
		if (ror64(word - origin, ilog2(KGC_WORD_BYTES)) < region->nr_starts) {
			kgc_mark(marker, region, region->offset + word - origin);
		} else if (word) {
			marker->type = type;
			marker->payload = words;
			marker->payload_offset = task + KGC_HEADER_BYTES;
			visit_strong(marker, slot, word, false, false);
		}
	}
	return min_t(size_t, bytes, 64 * KGC_WORD_BYTES);
}

void kgc_scan_tasks(struct kgc_marker *marker, int gen)
{
	struct kgc_mark_stack *stack = &marker->stacks[gen];
	const struct kgc_heap *heap = marker->heap;
	const struct kgc_space *space = &heap->space;
	/* What a healed slot would hold for an object of this generation at offset 0. */
	u64 origin = kgc_ref_bits(kgc_ref_to(&space->layout, 0, kgc_good_colours(heap, gen)));
	struct kgc_region *regions[PREFETCH_DEPTH];
	unsigned int head = 0, tail = 0;
	bool verify = marker->marking->verify;
	u64 queue[PREFETCH_DEPTH];
	size_t work = 0;

	marker->holder_is_old = gen == KGC_OLD;
	for (;;) {
		struct kgc_region *region;
		size_t done;
		u64 task;

		while (stack->count && tail - head < PREFETCH_DEPTH && work < BUDGET_BYTES) {
			unsigned long object;

			task = stack->tasks[--stack->count];
			object = task & KGC_TASK_OBJECT;
			region = kgc_space_region(space, object);
			prefetch(kgc_region_word(region, object - region->offset));
			regions[tail % PREFETCH_DEPTH] = region;
			queue[tail++ % PREFETCH_DEPTH] = task;
		}
		if (head == tail)
			return;
		region = regions[head % PREFETCH_DEPTH];
		task = queue[head++ % PREFETCH_DEPTH];
		done = verify ? 0 : scan_simple(marker, gen, region, task, origin);
		work += done ?: scan_task(marker, gen, region, task);
	}
}

size_t kgc_scan_remembered(struct kgc_marker *marker, struct kgc_region *region, unsigned long at,
			   unsigned long from, unsigned long to)
{
	size_t length, bytes = open_object(marker, region, at, &length);
	unsigned long payload = at + KGC_HEADER_BYTES;

	marker->holder_is_old = true;
	if (bytes && to > payload && from < payload + length)
		kgc_type_visit(marker->type, max(from, payload) - payload,
			       min(to - payload, length), marker, visit_remembered_run);
	return bytes;
}

void kgc_scan_slot(struct kgc_marker *marker, unsigned long offset, u32 kind)
{
	struct kgc_region *holder = kgc_space_holder(&marker->heap->space, offset);

	marker->type = NULL;
	marker->payload = kgc_region_word(holder, offset - holder->offset);
	marker->payload_offset = offset;
	marker->holder_is_old = holder->state == KGC_OLD;
	visit_run(marker, 0, KGC_WORD_BYTES, kind, false);
}

void kgc_scan_waiter(struct kgc_marker *marker, const struct kgc_waiter *waiter)
{
	if (waiter->kind == KGC_WAITER_OBJECT)
		kgc_mark(marker, kgc_space_region(&marker->heap->space, waiter->what),
			 waiter->what);
	else if (waiter->kind != KGC_WAITER_RANGE)
		kgc_scan_slot(marker, waiter->what, waiter->kind);
}

kgc_ref_t kgc_scan_ref(struct kgc_marker *marker, kgc_ref_t ref, const char *what)
{
	struct kgc_heap *heap = marker->heap;
	struct kgc_region *region;
	unsigned long object;

	region = kgc_resolve(heap, ref, &object);
	if (!region) {
		kgc_heap_fail(heap, "%s is %#llx, which is not the start of a live object", what,
			      kgc_ref_bits(ref));
		return ref;
	}
	if (kgc_marking_covers(marker->marking, region))
		kgc_mark(marker, region, object);
	return kgc_good_ref(heap, region, object);
}
