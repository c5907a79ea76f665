// SPDX-License-Identifier: GPL-2.0
#include <linux/err.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "gc/heap.h"
#include "os/owner.h"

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

/* The parts that cannot fail, so that kgc_heap_destroy() may follow at any later point. */
static void init_parts(struct kgc_heap *heap)
{
	spin_lock_init(&heap->error_lock);
	kgc_types_init(&heap->types);
	kgc_marking_init(&heap->marking);
	kgc_weak_init(&heap->weak);
	kgc_relocation_init(&heap->relocation);
	kgc_chunks_init(&heap->chunks);
	kgc_pile_init(&heap->roots);
	kgc_threads_init(&heap->threads);
	kgc_handshake_init(&heap->handshake);
	kgc_eden_init(&heap->eden);
	kgc_pacer_init(&heap->pacer);
	kgc_pins_init(&heap->pins);
	kgc_stacks_init(&heap->stacks);
	kgc_finalizers_init(&heap->finalizers);
	kgc_crew_init(&heap->crew);
	kgc_director_init(&heap->director);
	kgc_counters_init(&heap->stats);
	kgc_journal_init(&heap->journal);
	kgc_census_init(&heap->census);
}

static int start(struct kgc_heap *heap, const struct kgc_ioc_init *init)
{
	size_t max_bytes = init->max_bytes;
	int err;

	if (!max_bytes)
		max_bytes = clamp_t(size_t, kgc_owner_default_bytes(heap->owner),
				    max(init->min_bytes, KGC_MIN_HEAP_BYTES), KGC_MAX_HEAP_BYTES);
	heap->tagging = init->tagging;
	heap->stress = init->stress;
	heap->verify = init->flags & KGC_INIT_VERIFY;
	heap->journal.logs = init->flags & KGC_INIT_LOG;
	heap->type_key = (u64)(get_random_u32() | 1) << 32;
	heap->director.soft_limit = init->soft_limit;
	heap->director.trims_idle = !(init->flags & KGC_INIT_NO_IDLE_TRIM);

	err = kgc_space_init(&heap->space, heap->owner, max_bytes, init->stress);
	if (!err && !init->stress)
		err = kgc_space_lay_floor(&heap->space, heap->owner, init->min_bytes);
	if (err)
		return err;
	heap->phase.colours = kgc_first_colours(&heap->space.layout);
	return kgc_crew_hire(heap, init->workers) ?: kgc_director_start(heap);
}

struct kgc_heap *kgc_heap_create(const struct kgc_ioc_init *init)
{
	struct kgc_owner *owner;
	struct kgc_heap *heap;
	int err = kgc_heap_check_init(NULL, init);

	if (err)
		return ERR_PTR(err);
	owner = kgc_owner_create();
	if (IS_ERR(owner))
		return ERR_CAST(owner);
	heap = kvzalloc(sizeof(*heap), GFP_KERNEL_ACCOUNT);
	if (!heap) {
		kgc_owner_destroy(owner);
		return ERR_PTR(-ENOMEM);
	}

	heap->owner = owner;
	init_parts(heap);
	err = start(heap, init);
	if (err) {
		kgc_heap_stop(heap);
		kgc_heap_destroy(heap);
		return ERR_PTR(err);
	}
	return heap;
}

void kgc_heap_describe(const struct kgc_heap *heap, struct kgc_ioc_init *init)
{
	const struct kgc_layout *layout = &heap->space.layout;

	init->out_heap_length = layout->tables_offset;
	init->out_heap_address = READ_ONCE(layout->base);
	init->out_tables_offset = layout->tables_offset;
	init->out_tables_length = KGC_GENERATIONS * layout->tables_bytes;
	init->out_tables_address = READ_ONCE(layout->tables_base);
}

int kgc_heap_map(struct kgc_heap *heap, enum kgc_mapping which, u64 address)
{
	struct kgc_layout *layout = &heap->space.layout;
	u64 *base = which == KGC_MAPPING_HEAP ? &layout->base : &layout->tables_base;

	/* The colours need the bits above the span to be clear, and to lie below bit 48. */
	if (!address || (which == KGC_MAPPING_HEAP &&
			 (!IS_ALIGNED(address, kgc_layout_alignment(layout)) || address >> 48)))
		return -EINVAL;
	return cmpxchg(base, 0, address) ? -EBUSY : 0;
}

static void wake_everyone(struct kgc_heap *heap)
{
	kgc_director_wake(heap);
	kgc_crew_wake(heap);
	kgc_handshake_wake(heap);
	kgc_pacer_wake(heap);
}

void kgc_heap_stop(struct kgc_heap *heap)
{
	spin_lock(&heap->error_lock);
	if (!heap->error)
		WRITE_ONCE(heap->error, -ENODEV);
	spin_unlock(&heap->error_lock);
	wake_everyone(heap);
	kgc_director_interrupt(heap);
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

void kgc_heap_destroy(struct kgc_heap *heap)
{
	int gen;

	kgc_director_join(heap);
	kgc_crew_dismiss(heap);

	kgc_threads_destroy(heap);
	kgc_finalizers_destroy(&heap->finalizers);
	kgc_stacks_destroy(&heap->stacks);
	kgc_pins_destroy(&heap->pins);
	kgc_weak_destroy(heap);
	kgc_marking_discard(heap);
	kgc_pile_empty(&heap->chunks, &heap->roots);
	kgc_chunks_shrink(&heap->chunks);
	kgc_census_destroy(&heap->census);
	kgc_types_destroy(&heap->types);
	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++)
		kgc_tables_free(&heap->space, &heap->tables[gen], gen);
	kgc_space_destroy(&heap->space);
	kgc_owner_destroy(heap->owner);
	kvfree(heap);
}
