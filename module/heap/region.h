/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Regions, and finding the valid objects in one.
 *
 * An object is valid if its generation's last marking found it, or it has been
 * allocated or copied in since, and it has not been copied out. Any other may
 * have dangling slots, so conservative roots and card scans must not see it.
 *
 * The valid bitmap has a bit for each such object, except in a walkable region,
 * where threads allocate without telling the kernel. There it has one for the
 * start of each buffer, from which objects follow each other up to a zero header.
 *
 * An old region that is mostly holes can be made young again, so that threads allocate in
 * it. Its objects are then residents. References to them may lack a young colour and a
 * dirty card, so a marking that relies on the cards takes them as roots, and they do not move
 * until the region has been promoted again.
 *
 * Positions within a region are in bytes and are called "at".
 */
#ifndef KGC_HEAP_REGION_H
#define KGC_HEAP_REGION_H

#include <linux/atomic.h>
#include <linux/bitops.h>
#include <linux/list.h>

#include "heap/layout.h"
#include "heap/object.h"

#define KGC_NO_OBJECT		(~0UL)
#define KGC_MAX_REGION_PAGES	((1UL << KGC_MAX_REGION_SHIFT) / PAGE_SIZE)

/* The states after KGC_YOUNG and KGC_OLD. */
enum {
	KGC_REGION_FREE = 2,
	KGC_REGION_TAIL,	/* the second or a later region of a large object */
};

/**
 * struct kgc_region - one unit of a heap's span
 * @state: Its generation, or one of the states above. It is set last, and while
 *	it is not free, only the collector changes it.
 * @fresh: Allocated since this cycle took its roots, and so live throughout.
 * @large: Holds one object, which never moves. It starts at 0, or a word later to be aligned.
 * @awaited: An ephemeron waits for a key in here to be marked.
 * @has_slots: Marking has met an object with slots in here.
 * @has_immobile: Or one that must not move.
 * @nr_starts: The bits in each bitmap.
 * @view: The kernel's view, which for a large object covers its tails too.
 * @bytes: The length of @view.
 * @marks: The objects that this marking has found; all clear between markings.
 * @valid: See above.
 * @residents: NULL, or a bit for each; see above.
 * @offset: Of its first byte in the heap.
 * @head: Itself, or for a tail the region where the object starts.
 * @cards: Its part of each card table.
 * @committed: The memory that it holds, which trimming makes less than @bytes.
 * @walkable: See above.
 * @age: The cycles that its objects have survived in the young generation.
 * @overflowed: Has a marked object that was dropped from a mark stack.
 * @all_roots: A root in here could not be recorded, so each object counts as one.
 * @chosen: Is being evacuated.
 * @kept: Is chosen, and has a self-forwarded object.
 * @held: Is kept for a root or for want of room, and not just because a load came early.
 * @stayed: Was kept when it was last chosen.
 * @ripe: A range that later cycles will skip points here, so this cycle must promote it.
 * @huge: It is a part of a huge page, whose other parts are present too.
 * @pooled: It is in one of the pools.
 * @inherited: It is from a parent's heap, and has no @view until it has been claimed.
 * @nr_objects: While chosen, how many are valid.
 * @cursor: While chosen, where the blocks begin that have not been handed out.
 * @largest_hole: While it waits to be made young again.
 * @largest_kept_hole: The same, without the pages that a trim would take.
 * @number: Its index among each generation's forwarding destinations, or 0.
 * @marked_bytes: Gathered by marking; zero between markings.
 * @live_bytes: The size of its valid objects, unless it is walkable.
 * @copiers: While chosen, one for each block that is not done and each thread
 *	that copies for itself. Whoever takes it to zero disposes of the region.
 * @link: In a pool, among the chosen, or in one of eden's lists.
 * @pages: While threads allocate in it and it is trimmed, the pages that they may use.
 * @bitmaps: The memory of both bitmaps.
 * @large_bitmaps: The same for a large object.
 */
struct kgc_region {
	u8 state;
	bool fresh;
	bool large;
	bool awaited;
	bool has_slots;
	bool has_immobile;
	u32 nr_starts;
	void *view;
	size_t bytes;
	unsigned long *marks;
	unsigned long *valid;
	unsigned long *residents;
	unsigned long offset;
	struct kgc_region *head;
	u8 *cards[2];
	size_t committed;
	bool walkable;
	u8 age;
	bool overflowed;
	bool all_roots;
	bool chosen;
	bool kept;
	bool held;
	bool stayed;
	bool ripe;
	bool huge;
	bool pooled;
	bool inherited;
	u32 nr_objects;
	u32 cursor;
	u32 largest_hole;
	u32 largest_kept_hole;
	u16 number[2];
	atomic_long_t marked_bytes;
	atomic_long_t live_bytes;
	atomic_t copiers;
	struct list_head link;
	DECLARE_BITMAP(pages, KGC_MAX_REGION_PAGES);
	unsigned long *bitmaps;
	unsigned long large_bitmaps[2];
};

static inline u8 kgc_region_state(const struct kgc_region *region)
{
	/* Pairs with the release in kgc_region_publish(). Litmus: region_state. */
	return smp_load_acquire(&region->state);
}

static inline void kgc_region_publish(struct kgc_region *region, u8 state)
{
	/* Pairs with the acquire in kgc_region_state(). Litmus: region_state. */
	smp_store_release(&region->state, state);
}

static inline u64 *kgc_region_word(const struct kgc_region *region, unsigned long at)
{
	return region->view + at;
}

/* The size that @header gives an object at @at, or 0 if it is none or does not fit. */
static inline size_t kgc_region_fit(const struct kgc_region *region, unsigned long at, u64 header)
{
	size_t bytes = kgc_object_bytes(kgc_header_payload(header, region->large));

	return header && bytes <= region->bytes - at ? bytes : 0;
}

static inline size_t kgc_region_object_bytes(const struct kgc_region *region, unsigned long at)
{
	return kgc_region_fit(region, at, READ_ONCE(*kgc_region_word(region, at)));
}

/* @object may start in @region. */
static inline bool kgc_is_marked(const struct kgc_region *region, unsigned long object)
{
	return test_bit((object - region->offset) / KGC_WORD_BYTES, region->marks);
}

/* Where the valid object that covers @at starts, or KGC_NO_OBJECT. */
unsigned long kgc_region_find(struct kgc_region *region, unsigned long at);

/*
 * The first valid object from @at, which is 0 or the end of the one before.
 * Returns where it starts and its size, or KGC_NO_OBJECT.
 */
unsigned long kgc_region_next(const struct kgc_region *region, unsigned long at, size_t *bytes);

#define kgc_for_each_object(region, at, bytes) \
	for (at = 0; (at = kgc_region_next(region, at, &(bytes))) != KGC_NO_OBJECT; at += (bytes))

static inline bool kgc_is_resident(const struct kgc_region *region, unsigned long at)
{
	return region->residents && test_bit(at / KGC_WORD_BYTES, region->residents);
}

/* Sets a bit in @pages for each page that a valid object touches. Returns their size. */
size_t kgc_region_find_pages(const struct kgc_region *region, unsigned long *pages);

/* Makes residents of the valid objects. Returns false without memory. */
bool kgc_region_make_residents(struct kgc_region *region, gfp_t gfp);
void kgc_region_drop_residents(struct kgc_region *region);

/* The objects that were marked become the valid ones. */
void kgc_region_end_marking(struct kgc_region *region);

#endif /* KGC_HEAP_REGION_H */
