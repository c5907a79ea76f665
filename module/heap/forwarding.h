/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Forwarding tables, in the format that <linux/kgc_shared.h> describes.
 *
 * All tables of a generation share one block of memory, which is rebuilt when
 * its next marking has healed every live slot. The owner can only read it, so
 * unlike the heap it is trusted. A table has its own copy of the bitmap, and so
 * outlives the reuse of its region.
 */
#ifndef KGC_HEAP_FORWARDING_H
#define KGC_HEAP_FORWARDING_H

#include <linux/nospec.h>

#include "heap/space.h"

/* For both generations together. An entry can name 32767 destinations; see forwarding.c. */
#define KGC_MAX_TABLES		10000

/**
 * struct kgc_tables - the forwarding tables of one generation
 * @index: The block, or NULL.
 * @bytes: Its length.
 * @nr_regions: A private copy of that in @index; 0 while there are no tables to read.
 * @destinations: The array in the block. Its first element is unused.
 * @nr_destinations: How much of it is in use.
 * @max_destinations: Its length.
 */
struct kgc_tables {
	struct kgc_forwarding *index;
	size_t bytes;
	u32 nr_regions;
	u32 *destinations;
	u32 nr_destinations;
	u32 max_destinations;
};

/**
 * struct kgc_table - the parts of one table
 * @groups: The bitmap, with ranks.
 * @entries: One for each bit.
 */
struct kgc_table {
	struct kgc_forwarding_group *groups;
	u32 *entries;
};

/* Counts the valid objects of a region that is to get a table. Fails if more than fit overlap. */
bool kgc_tables_count(struct kgc_region *region);

/*
 * Drops the tables of @gen and makes room for one for each of @regions. Their copies may be
 * spread among those of @nr_others regions of the other generation. Fails with -ENOMEM.
 */
int kgc_tables_rebuild(struct kgc_space *space, struct kgc_tables *tables, int gen,
		       struct list_head *regions, unsigned int nr_others);

/* Each of those is then made from its region's valid bitmap, by any thread. */
void kgc_tables_fill(struct kgc_tables *tables, const struct kgc_layout *layout,
		     const struct kgc_region *region);

/* Only after this can any of them be found. */
void kgc_tables_open(struct kgc_tables *tables);

/* Gives back the memory too. */
void kgc_tables_free(struct kgc_space *space, struct kgc_tables *tables, int gen);

/* Returns the index that entries use for @region, or 0. Callers serialise. */
u32 kgc_tables_add_destination(struct kgc_tables *tables, const struct kgc_layout *layout,
			       const struct kgc_region *region);

/* Finds the table that covers the offset @object, which lies in the heap. */
static inline bool kgc_tables_find(const struct kgc_tables *tables,
				   const struct kgc_layout *layout, unsigned long object,
				   struct kgc_table *table)
{
	unsigned long number = object >> layout->region_shift;
	size_t at;

	if (number >= tables->nr_regions)
		return false;
	at = tables->index->table_at[array_index_nospec(number, tables->nr_regions)];
	if (!at)
		return false;
	table->groups = (void *)tables->index + at * KGC_TABLE_ALIGN;
	table->entries = (u32 *)(table->groups +
				 layout->region_bytes / KGC_WORD_BYTES / KGC_GROUP_WORDS);
	return true;
}

/* The entry of the object at @at in its region, or NULL if none starts there. */
static inline u32 *kgc_table_entry(const struct kgc_table *table, unsigned long at)
{
	unsigned long word = at / KGC_WORD_BYTES;
	const struct kgc_forwarding_group *group = &table->groups[word / KGC_GROUP_WORDS];
	u64 bits = group->bits[word / 64 % 4] << (63 - word % 64);

	if (!(bits >> 63))
		return NULL;
	return &table->entries[group->rank[word / 64 % 4] + hweight64(bits) - 1];
}

static inline u32 kgc_entry_make(u32 destination, unsigned long at)
{
	return destination << KGC_ENTRY_WORD_BITS | at / KGC_WORD_BYTES;
}

/* The same for a copy and for an object that stayed, with no branch. */
static inline unsigned long kgc_entry_object(const struct kgc_tables *tables,
					     const struct kgc_layout *layout, u32 entry)
{
	return ((unsigned long)tables->destinations[entry >> KGC_ENTRY_WORD_BITS] <<
		layout->region_shift) + (entry & (BIT(KGC_ENTRY_WORD_BITS) - 1)) * KGC_WORD_BYTES;
}

/* For a caller that goes on to touch the copy, or to hand it to one that does. */
static inline u32 kgc_forwarding_read(const u32 *entry)
{
	/* Pairs with the fence in kgc_forwarding_install(). Litmus: copy_install. */
	return smp_load_acquire(entry);
}

/* Decides the race for an object. A loser that needs the winner's entry reads it again. */
static inline bool kgc_forwarding_install(u32 *entry, u32 value)
{
	/*
	 * Free-standing, so that it also orders the copy before any heal that this
	 * thread goes on to do. Pairs with the acquires in kgc_forwarding_read() and
	 * in the owner's kgc__forward(). Litmus: copy_install, copier_heal, reader_heal.
	 */
	smp_wmb();
	/* Litmus: copy_install, copier_heal. */
	return !cmpxchg_relaxed(entry, 0, value);
}

/*
 * The tables that the @stale colours of a reference to @object select, with the
 * right one of them in @table, or NULL if the object has not moved.
 */
static inline const struct kgc_tables *
kgc_tables_select(const struct kgc_tables tables[KGC_GENERATIONS], const struct kgc_layout *layout,
		  unsigned long object, u64 stale, struct kgc_table *table)
{
	int gen;

	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++)
		if ((stale & kgc_colours(layout, gen)) &&
		    kgc_tables_find(&tables[gen], layout, object, table))
			return &tables[gen];
	return NULL;
}

/*
 * Sets *@object to where the object of @ref is now, for a reader whose good colours are
 * @colours. A reader that @will_touch the copy gets it ordered. Returns 0, -EINVAL if its
 * region was evacuated and had no such object, or -EAGAIN if the object is still to be
 * copied. After an error *@object is where it was.
 */
static __always_inline int kgc_forward(const struct kgc_tables tables[KGC_GENERATIONS],
				       const struct kgc_layout *layout, kgc_ref_t ref, u64 colours,
				       bool will_touch, unsigned long *object)
{
	u64 stale = kgc_ref_bits(ref) & kgc_all_colours(layout) & ~colours;
	struct kgc_table table;
	const u32 *place;
	u32 entry;

	*object = kgc_ref_object(layout, ref);
	tables = stale ? kgc_tables_select(tables, layout, *object, stale, &table) : NULL;
	if (!tables)
		return 0;
	place = kgc_table_entry(&table, *object & (layout->region_bytes - 1));
	if (!place)
		return -EINVAL;
	entry = will_touch ? kgc_forwarding_read(place) : READ_ONCE(*place);
	if (!entry)
		return -EAGAIN;
	*object = kgc_entry_object(tables, layout, entry);
	return 0;
}

#endif /* KGC_HEAP_FORWARDING_H */
