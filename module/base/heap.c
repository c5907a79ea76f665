// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/string.h>

#include "base/heap.h"
#include "os/owner.h"

/* A heap that names no limit leaves the rest of its cgroup, and of the machine, to others. */
#define DEFAULT_CGROUP_PERCENT	75
#define DEFAULT_MACHINE_PERCENT	50

/* Under RLIMIT_AS it leaves the rest of the address space to stacks and malloc(). */
#define ADDRESS_PERCENT		75

/*
 * How many times over a limit that follows the cgroup's can rise. The table of regions is
 * made for that at once, and this keeps it near 1% of the first limit.
 */
#define MAX_GROWTH		32

/* Allowing for huge pages makes small ones slower to map, and a smaller heap would have few. */
#define MIN_HUGE_HEAP_BYTES	SZ_32M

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

static size_t percent_of(size_t bytes, unsigned int percent)
{
	return ALIGN_DOWN(bytes / 100 * percent + bytes % 100 * percent / 100, PAGE_SIZE);
}

/* What a heap that names no number of bytes may take of a cgroup's @limit. */
static size_t share_of(const struct kgc_heap *heap, size_t limit)
{
	size_t machine = kgc_owner_machine_bytes();

	if (heap->max_percent)
		return percent_of(min(limit, machine), heap->max_percent);
	return min(percent_of(limit, DEFAULT_CGROUP_PERCENT),
		   percent_of(machine, DEFAULT_MACHINE_PERCENT));
}

/* Returns the first limit, and sets the ceiling. */
static size_t choose_limits(struct kgc_heap *heap, const struct kgc_ioc_init *init)
{
	size_t least = max(init->min_bytes, KGC_MIN_HEAP_BYTES);
	size_t first, most;

	if (init->flags & KGC_INIT_MAX_PERCENT) {
		heap->max_percent = init->max_bytes;
	} else if (init->max_bytes) {
		heap->ceiling = init->max_bytes;
		return init->max_bytes;
	}
	most = kgc_layout_largest_heap(percent_of(kgc_owner_address_left(), ADDRESS_PERCENT));
	most = max(least, min(most, share_of(heap, SIZE_MAX)));
	first = clamp(share_of(heap, kgc_owner_memory_limit(heap->owner)), least, most);
	heap->ceiling = min(most, first * MAX_GROWTH);
	return first;
}

size_t kgc_heap_follow_limit(struct kgc_heap *heap)
{
	struct kgc_space *space = &heap->space;

	if (READ_ONCE(space->max_bytes) < heap->ceiling) {
		size_t bytes = share_of(heap, kgc_owner_memory_limit(heap->owner));

		spin_lock(&space->lock);
		if (bytes > space->max_bytes)
			WRITE_ONCE(space->max_bytes, min(bytes, heap->ceiling));
		spin_unlock(&space->lock);
	}
	return kgc_space_mutator_limit(space);
}

int kgc_heap_reserve(struct kgc_heap *heap, const struct kgc_ioc_init *init)
{
	size_t max_bytes = choose_limits(heap, init);
	struct kgc_layout layout = {};
	int err;

	heap->tagging = init->tagging;
	heap->stress = init->stress;
	heap->forks = init->flags & KGC_INIT_FORK_COPY;
	heap->is_shared = init->flags & KGC_INIT_FORK_SHARE;
	kgc_layout_init(&layout, max_bytes, kgc_owner_address_room(heap->owner), init->stress);
	kgc_layout_widen(&layout, heap->ceiling);
	err = kgc_space_init(&heap->space, &layout, max_bytes, init->stress,
			     kgc_memory_create(heap->owner,
					       kgc_layout_tables(&layout, KGC_GENERATIONS),
					       kgc_layout_alignment(&layout)));
	if (!err && !init->stress) {
		/* Children share small pages. */
		bool grows_huge = !heap->forks && max_bytes >= MIN_HUGE_HEAP_BYTES;

		if (grows_huge || init->min_bytes >= KGC_HUGE_BYTES)
			heap->grows_huge = kgc_memory_allow_huge(heap->space.memory) && grows_huge;
		err = kgc_space_commit_min(&heap->space, heap->owner, init->min_bytes);
	}
	heap->phase.colours = kgc_first_colours(&heap->space.layout);
	return err;
}

int kgc_heap_reserve_like(struct kgc_heap *heap, const struct kgc_heap *parent)
{
	struct kgc_layout layout = parent->space.layout;

	heap->inherited[KGC_MAPPING_HEAP] = layout.base;
	heap->inherited[KGC_MAPPING_TABLES] = layout.tables_base;
	layout.base = kgc_addr_in(0);
	layout.tables_base = kgc_addr_in(0);
	heap->stress = parent->stress;
	heap->forks = true;
	heap->max_percent = parent->max_percent;
	heap->ceiling = parent->ceiling;
	return kgc_space_init(&heap->space, &layout, READ_ONCE(parent->space.max_bytes),
			      parent->stress,
			      kgc_memory_create_copy(heap->owner, parent->space.memory));
}

int kgc_heap_check_init(const struct kgc_ioc_init *init)
{
	const struct kgc_tagging *tagging = &init->tagging;
	bool in_percent = init->flags & KGC_INIT_MAX_PERCENT;
	u64 max_bytes = in_percent ? 0 : init->max_bytes;

	if (tagging->reserved[0] || tagging->reserved[1] || tagging->reserved[2])
		return -EOPNOTSUPP;
	if ((init->flags & KGC_INIT_FORK_SHARE) && kgc_owner_host() != KGC_HOST_MODULE)
		return -EOPNOTSUPP;
	if ((init->flags & KGC_INIT_FORK_SHARE) && (init->flags & KGC_INIT_FORK_COPY))
		return -EINVAL;
	if (in_percent && (!init->max_bytes || init->max_bytes > 100))
		return -EINVAL;
	if (max_bytes && (max_bytes < KGC_MIN_HEAP_BYTES || max_bytes > KGC_MAX_HEAP_BYTES))
		return -EINVAL;
	if (init->min_bytes > (max_bytes ?: KGC_MAX_HEAP_BYTES))
		return -EINVAL;
	if (init->workers > KGC_MAX_WORKERS || (tagging->high_bits & ~tagging->high_mask) ||
	    (tagging->high_mask && !tagging->low_tags))
		return -EINVAL;
	return 0;
}

void kgc_heap_describe(const struct kgc_heap *heap, struct kgc_ioc_init *init)
{
	const struct kgc_layout *layout = &heap->space.layout;

	init->flags |= READ_ONCE(heap->forks) ? KGC_INIT_FORK_COPY : 0;
	init->flags |= heap->is_shared ? KGC_INIT_FORK_SHARE : 0;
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
