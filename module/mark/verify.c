// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include "heap/cards.h"
#include "mark/verify.h"

bool kgc_verify_target(struct kgc_heap *heap, struct kgc_region *region, unsigned long object,
		       u64 word)
{
	unsigned long at = object - region->offset;

	if (region->state == KGC_YOUNG && !(word & kgc_colours(&heap->space.layout, KGC_YOUNG)) &&
	    !kgc_is_resident(region, at))
		return false;
	return kgc_region_find(region, at) == at;
}

/* Data matches by chance about once in 2^40 words. */
static bool looks_like_ref(const struct kgc_heap *heap, u64 word)
{
	const struct kgc_layout *layout = &heap->space.layout;

	return (!(word & ~KGC_REF_BITS) || kgc_is_tagged_ref(&heap->tagging, word)) &&
	       hweight64(word & kgc_colours(layout, KGC_OLD)) == 1 &&
	       hweight64(word & kgc_colours(layout, KGC_YOUNG)) <= 1 &&
	       kgc_space_region(&heap->space, kgc_ref_object(layout, kgc_ref_in(word)));
}

void kgc_verify_data(struct kgc_heap *heap, const struct kgc_type_info *type, const u64 *payload,
		     size_t from, size_t to)
{
	size_t at;

	for (at = from; at < to; at += KGC_WORD_BYTES)
		if (looks_like_ref(heap, READ_ONCE(payload[at / KGC_WORD_BYTES])) &&
		    !kgc_type_kind_at(type, at))
			kgc_heap_fail(heap,
				      "offset %zu of type \"%s\" holds a reference, but the type has no slot there",
				      at, type->name);
}

/* An object is checked this much at a time, with a chance to reschedule. */
#define CHECK_STEP_BYTES	SZ_64K

struct card_check {
	struct kgc_heap *heap;
	u64 *payload;
	unsigned long offset;
	struct kgc_suspect suspect;
};

static bool lacks_card(const struct kgc_heap *heap, unsigned long slot)
{
	return !READ_ONCE(*kgc_card(&heap->space, 0, slot)) &&
	       !READ_ONCE(*kgc_card(&heap->space, 1, slot));
}

static void check_run(void *arg, size_t at, size_t end, u32 kind)
{
	bool tagged = kind == KGC_SLOT_VALUE || kind == KGC_SLOT_DEPENDENT_VALUE;
	struct card_check *check = arg;
	struct kgc_heap *heap = check->heap;

	for (; at < end && !check->suspect.slot; at += KGC_WORD_BYTES) {
		u64 word = READ_ONCE(check->payload[at / KGC_WORD_BYTES]);

		if ((word & kgc_colours(&heap->space.layout, KGC_YOUNG)) &&
		    (word & kgc_colours(&heap->space.layout, KGC_OLD)) &&
		    (!tagged || kgc_is_tagged_ref(&heap->tagging, word)) &&
		    lacks_card(heap, check->offset + at)) {
			check->suspect.slot = check->offset + at;
			check->suspect.at = at;
		}
	}
}

static void check_object(struct card_check *check, struct kgc_region *region, unsigned long at,
			 size_t payload)
{
	u64 *header = kgc_region_word(region, at);
	const struct kgc_type_info *type = kgc_types_get(&check->heap->types,
							 kgc_header_type(READ_ONCE(*header)));
	size_t from;

	check->suspect.type = type;
	check->payload = header + 1;
	check->offset = region->offset + at + KGC_HEADER_BYTES;
	for (from = 0; type && type->nr_runs && from < payload; from += CHECK_STEP_BYTES) {
		kgc_type_visit(type, from, min_t(size_t, payload, from + CHECK_STEP_BYTES), check,
			       check_run);
		if (from)
			cond_resched();
	}
}

bool kgc_verify_find_suspect(struct kgc_heap *heap, struct kgc_suspect *suspect)
{
	struct card_check check = { heap };
	struct kgc_region *region;
	unsigned long index, at;
	size_t bytes;

	kgc_for_each_region(&heap->space, region, index) {
		if (region->state != KGC_OLD || kgc_heap_error(heap))
			continue;
		kgc_for_each_object(region, at, bytes) {
			check_object(&check, region, at, bytes - KGC_HEADER_BYTES);
			*suspect = check.suspect;
			if (suspect->slot)
				return true;
		}
		cond_resched();
	}
	return false;
}

void kgc_verify_suspect(struct kgc_heap *heap, const struct kgc_suspect *suspect)
{
	if (lacks_card(heap, suspect->slot))
		kgc_heap_fail(heap,
			      "the slot at offset %zu of type \"%s\" was copied as bytes, as by memcpy(); use kgc_copy()",
			      suspect->at, suspect->type->name);
}

/* Where the valid object that holds the byte at @offset starts, and its header. */
static unsigned long find_object(struct kgc_heap *heap, unsigned long offset, u64 *header)
{
	struct kgc_region *region = kgc_space_holder(&heap->space, offset);
	unsigned long at;

	at = region ? kgc_region_find(region, offset - region->offset) : KGC_NO_OBJECT;
	if (at == KGC_NO_OBJECT)
		return at;
	*header = READ_ONCE(*kgc_region_word(region, at));
	return region->offset + at;
}

void kgc_verify_store(struct kgc_heap *heap, const struct kgc_ioc_check_store *arg)
{
	const struct kgc_layout *layout = &heap->space.layout;
	unsigned long target = kgc_object_at(layout, kgc_addr_in(arg->target));
	unsigned long slot = kgc_offset_of(layout, kgc_addr_in(arg->slot));
	const struct kgc_type_info *type = NULL;
	unsigned long holder, at;
	u64 header;

	holder = find_object(heap, slot, &header);
	if (holder != KGC_NO_OBJECT && slot >= holder + KGC_HEADER_BYTES)
		type = kgc_types_get(&heap->types, kgc_header_type(header));
	if (!type) {
		kgc_heap_fail(heap, "store to %#llx, which is in no live object of the heap",
			      arg->slot);
		return;
	}

	at = slot - holder - KGC_HEADER_BYTES;
	if (!IS_ALIGNED(at, KGC_WORD_BYTES) || kgc_type_kind_at(type, at) != arg->kind)
		kgc_heap_fail(heap,
			      "store to offset %lu of type \"%s\", which has no such slot there",
			      at, type->name);
	else if (arg->target && (target >= layout->heap_bytes ||
				 find_object(heap, target, &header) != target))
		kgc_heap_fail(heap,
			      "store to offset %lu of type \"%s\" of %#llx, which is not the start of a live object",
			      at, type->name, arg->target);
}
