// SPDX-License-Identifier: GPL-2.0
#include <linux/string.h>

#include "base/heap.h"
#include "os/owner.h"

void kgc_heap_init(struct kgc_heap *heap, struct kgc_owner *owner,
		   void (*on_end)(struct kgc_heap *heap))
{
	heap->owner = owner;
	heap->on_end = on_end;
	spin_lock_init(&heap->error_lock);
	kgc_types_init(&heap->types);
	kgc_chunks_init(&heap->chunks);
	kgc_events_init(&heap->events);
	kgc_counters_init(&heap->stats);
}

void kgc_heap_destroy(struct kgc_heap *heap)
{
	int gen;

	kgc_chunks_shrink(&heap->chunks);
	kgc_types_destroy(&heap->types);
	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++)
		kgc_tables_free(&heap->space, &heap->tables[gen], gen);
	kgc_space_destroy(&heap->space);
	kgc_owner_destroy(heap->owner);
}

int kgc_heap_reserve(struct kgc_heap *heap, const struct kgc_ioc_init *init)
{
	size_t max_bytes = init->max_bytes;
	int err;

	if (!max_bytes)
		max_bytes = clamp_t(size_t, kgc_owner_default_bytes(heap->owner),
				    max(init->min_bytes, KGC_MIN_HEAP_BYTES), KGC_MAX_HEAP_BYTES);
	heap->tagging = init->tagging;
	heap->stress = init->stress;
	err = kgc_space_init(&heap->space, heap->owner, max_bytes, init->stress);
	if (!err && !init->stress)
		err = kgc_space_commit_min(&heap->space, heap->owner, init->min_bytes);
	heap->phase.colours = kgc_first_colours(&heap->space.layout);
	return err;
}

int kgc_heap_check_init(const struct kgc_heap *heap, const struct kgc_ioc_init *init)
{
	const struct kgc_tagging *tagging = &init->tagging;

	if (tagging->reserved[0] || tagging->reserved[1] || tagging->reserved[2])
		return -EOPNOTSUPP;
	if (init->max_bytes &&
	    (init->max_bytes < KGC_MIN_HEAP_BYTES || init->max_bytes > KGC_MAX_HEAP_BYTES))
		return -EINVAL;
	if (init->min_bytes > (init->max_bytes ?: KGC_MAX_HEAP_BYTES))
		return -EINVAL;
	if (init->workers > KGC_MAX_WORKERS || (tagging->high_bits & ~tagging->high_mask) ||
	    (tagging->high_mask && !tagging->low_tags))
		return -EINVAL;
	if (heap && tagging->low_tags && memcmp(tagging, &heap->tagging, sizeof(*tagging)))
		return -EEXIST;
	return 0;
}

void kgc_heap_describe(const struct kgc_heap *heap, struct kgc_ioc_init *init)
{
	const struct kgc_layout *layout = &heap->space.layout;

	init->out_heap_length = layout->tables_offset;
	init->out_heap_address = kgc_addr_bits(READ_ONCE(layout->base));
	init->out_tables_offset = layout->tables_offset;
	init->out_tables_length = KGC_GENERATIONS * layout->tables_bytes;
	init->out_tables_address = kgc_addr_bits(READ_ONCE(layout->tables_base));
}

int kgc_heap_map(struct kgc_heap *heap, enum kgc_mapping which, u64 address)
{
	struct kgc_layout *layout = &heap->space.layout;
	kgc_addr_t *base = which == KGC_MAPPING_HEAP ? &layout->base : &layout->tables_base;

	/* The colours need the bits above the span to be clear, and to lie below bit 48. */
	if (!address || (which == KGC_MAPPING_HEAP &&
			 (!IS_ALIGNED(address, kgc_layout_alignment(layout)) || address >> 48)))
		return -EINVAL;
	return cmpxchg((__force u64 *)base, 0, address) ? -EBUSY : 0;
}

static void wake_everyone(struct kgc_heap *heap)
{
	kgc_events_wake_driver(&heap->events);
	kgc_events_note_progress(&heap->events);
	heap->on_end(heap);
}

void kgc_heap_end(struct kgc_heap *heap)
{
	spin_lock(&heap->error_lock);
	if (!heap->error)
		WRITE_ONCE(heap->error, -ENODEV);
	spin_unlock(&heap->error_lock);
	wake_everyone(heap);
}

void kgc_heap_fail(struct kgc_heap *heap, const char *format, ...)
{
	va_list args;
	bool first;

	spin_lock(&heap->error_lock);
	first = !heap->error;
	if (first) {
		va_start(args, format);
		vsnprintf(heap->message, sizeof(heap->message), format, args);
		va_end(args);
		WRITE_ONCE(heap->error, -EUCLEAN);
	}
	spin_unlock(&heap->error_lock);
	if (first) {
		kgc_owner_log(heap->owner, heap->message);
		wake_everyone(heap);
	}
}

void kgc_heap_read_message(struct kgc_heap *heap, char message[KGC_MESSAGE_BYTES])
{
	spin_lock(&heap->error_lock);
	memcpy(message, heap->message, KGC_MESSAGE_BYTES);
	spin_unlock(&heap->error_lock);
}
