/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Where things lie in a heap's file, and how references relate to it.
 *
 *	| objects | cards 0 | cards 1 | common | ranges | threads || young tables | old tables |
 *
 * The owner maps the first part writable and the second read-only. The kernel
 * names a place in the heap by its offset, and an object by that of its header.
 * Addresses and references exist only where it talks to the owner. An offset is a plain
 * unsigned long, and the other two have types of their own, so sparse objects to any
 * mixture of the three.
 */
#ifndef KGC_HEAP_LAYOUT_H
#define KGC_HEAP_LAYOUT_H

#include <linux/kernel.h>
#include <linux/kgc.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#define KGC_GENERATIONS		2
#define KGC_COLOUR_BITS		4
#define KGC_MIN_REGION_SHIFT	18
#define KGC_MAX_REGION_SHIFT	20
#define KGC_THREAD_BYTES	ALIGN(SZ_8K, PAGE_SIZE)

/* The room for &struct kgc_common, and for the records of ranges with their states. */
#define KGC_COMMON_BYTES	PAGE_SIZE
#define KGC_STACK_TABLE_BYTES	ALIGN(DIV_ROUND_UP(KGC_MAX_STACKS, KGC_STACK_GROUP - 1UL) * SZ_4K, \
				      PAGE_SIZE)

/* An address in one of the owner's mappings of the heap. */
typedef u64 __bitwise kgc_addr_t;

/* An address with colours, and without tags. */
typedef u64 __bitwise kgc_ref_t;

/**
 * struct kgc_layout - the geometry of a heap
 * @base: The owner's address of offset 0, once it is mapped.
 * @heap_bytes: The span of the objects; a power of two. The four address bits
 *	above it are the colours.
 * @region_shift: log2 of @region_bytes.
 * @region_bytes: The unit in which the span is handed out.
 * @tables_base: The owner's address of @tables_offset, once it is mapped.
 * @threads_offset: Where the thread blocks begin.
 * @tables_offset: Where the writable part ends.
 * @tables_bytes: The room for one generation's tables.
 */
struct kgc_layout {
	kgc_addr_t base;
	unsigned long heap_bytes;
	unsigned int region_shift;
	unsigned long region_bytes;
	kgc_addr_t tables_base;
	unsigned long threads_offset;
	unsigned long tables_offset;
	unsigned long tables_bytes;
};

/* The span is as generous as @address_room allows; see kgc_owner_address_room(). */
void kgc_layout_init(struct kgc_layout *layout, size_t max_bytes, size_t address_room,
		     bool small_regions);

/* Makes sure of the least span with which the heap's limit can rise to @max_bytes. */
void kgc_layout_widen(struct kgc_layout *layout, size_t max_bytes);

/* The largest limit whose mappings can fit in @address_bytes, or else the smallest of all. */
size_t kgc_layout_largest_heap(size_t address_bytes);

/*
 * Segments are the parts of the file that a core dump takes whole or not at all.
 * Returns the end of the one that holds @offset.
 */
unsigned long kgc_layout_segment_end(const struct kgc_layout *layout, unsigned long offset);

static inline bool kgc_layout_is_cards(const struct kgc_layout *layout, unsigned long offset)
{
	return offset >= layout->heap_bytes && offset < layout->threads_offset;
}

static inline size_t kgc_layout_alignment(const struct kgc_layout *layout)
{
	return layout->heap_bytes << KGC_COLOUR_BITS;
}

static inline unsigned long kgc_layout_cards(const struct kgc_layout *layout, unsigned int table)
{
	return layout->heap_bytes + table * (layout->heap_bytes >> KGC_CARD_SHIFT);
}

static inline unsigned long kgc_layout_common(const struct kgc_layout *layout)
{
	return kgc_layout_cards(layout, 2);
}

/* Whether each member of a shared heap has a page of its own at @offset. */
static inline bool kgc_layout_is_private(const struct kgc_layout *layout, unsigned long offset)
{
	return offset >= kgc_layout_common(layout) && offset < layout->threads_offset;
}

static inline unsigned long kgc_layout_stack_table(const struct kgc_layout *layout)
{
	return kgc_layout_common(layout) + KGC_COMMON_BYTES;
}

static inline unsigned long kgc_layout_tables(const struct kgc_layout *layout, int gen)
{
	return layout->tables_offset + gen * layout->tables_bytes;
}

/* Objects above this size get regions of their own. */
static inline size_t kgc_layout_small_limit(const struct kgc_layout *layout)
{
	return layout->region_bytes / 8 + KGC_HEADER_BYTES;
}

/* Both colours of generation @gen. */
static inline u64 kgc_colours(const struct kgc_layout *layout, int gen)
{
	return 3 * layout->heap_bytes << 2 * gen;
}

static inline u64 kgc_all_colours(const struct kgc_layout *layout)
{
	return 15 * layout->heap_bytes;
}

static inline u64 kgc_first_colours(const struct kgc_layout *layout)
{
	return 5 * layout->heap_bytes;
}

static inline kgc_ref_t kgc_ref_in(u64 word)
{
	return (__force kgc_ref_t)(word & KGC_REF_BITS);
}

static inline u64 kgc_ref_bits(kgc_ref_t ref)
{
	return (__force u64)ref;
}

static inline kgc_addr_t kgc_addr_in(u64 word)
{
	return (__force kgc_addr_t)word;
}

static inline u64 kgc_addr_bits(kgc_addr_t address)
{
	return (__force u64)address;
}

/* For any @offset in the file. */
static inline kgc_addr_t kgc_address_of(const struct kgc_layout *layout, unsigned long offset)
{
	return kgc_addr_in(kgc_addr_bits(layout->base) + offset);
}

/* The same for an offset from the start of the tables. */
static inline kgc_addr_t kgc_address_in_tables(const struct kgc_layout *layout,
					       unsigned long offset)
{
	return kgc_addr_in(kgc_addr_bits(layout->tables_base) + offset);
}

/* Not below heap_bytes if @address is outside the heap. */
static inline unsigned long kgc_offset_of(const struct kgc_layout *layout, kgc_addr_t address)
{
	return kgc_addr_bits(address) - kgc_addr_bits(layout->base);
}

static inline kgc_addr_t kgc_object_address(const struct kgc_layout *layout, unsigned long object)
{
	return kgc_address_of(layout, object + KGC_HEADER_BYTES);
}

static inline unsigned long kgc_object_at(const struct kgc_layout *layout, kgc_addr_t address)
{
	return kgc_offset_of(layout, address) - KGC_HEADER_BYTES;
}

static inline kgc_addr_t kgc_ref_address(const struct kgc_layout *layout, kgc_ref_t ref)
{
	return kgc_addr_in(kgc_ref_bits(ref) & ~kgc_all_colours(layout));
}

static inline unsigned long kgc_ref_object(const struct kgc_layout *layout, kgc_ref_t ref)
{
	return kgc_object_at(layout, kgc_ref_address(layout, ref));
}

static inline kgc_ref_t kgc_ref_to(const struct kgc_layout *layout, unsigned long object,
				   u64 colours)
{
	return (__force kgc_ref_t)(kgc_addr_bits(kgc_object_address(layout, object)) | colours);
}

static inline bool kgc_is_tagged_ref(const struct kgc_tagging *tagging, u64 word)
{
	return ((word >> 48) & tagging->high_mask) == tagging->high_bits &&
	       (tagging->low_tags >> (word & 7) & 1) && (word & KGC_REF_BITS);
}

#endif /* KGC_HEAP_LAYOUT_H */
