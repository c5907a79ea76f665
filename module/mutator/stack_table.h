/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The memory of the records of ranges, in the format that <linux/kgc_shared.h> describes. The
 * owner can rewrite a record at any time, so each is read once into a &struct kgc_range. The
 * kernel keeps nothing else about a range, and a forged record harms only its own heap.
 */
#ifndef KGC_MODULE_MUTATOR_STACK_TABLE_H
#define KGC_MODULE_MUTATOR_STACK_TABLE_H

#include <linux/xarray.h>

#include "base/heap.h"

/**
 * struct kgc_stack_table - the records. Those who take one serialise.
 * @heap: Whose they are.
 * @memory: Where they are, or NULL for the heap's own.
 * @pages: The kernel's view of each page. They stay as long as the heap.
 * @end: Every record below this number has been handed out.
 * @count: How many those are.
 * @freed: The numbers that ioctls have given back.
 */
struct kgc_stack_table {
	struct kgc_heap *heap;
	struct kgc_memory *memory;
	struct xarray pages;
	u32 end;
	u32 count;
	struct kgc_worklist freed;
};

/* A record's first four words as they were read and checked, and where it and its state are. */
struct kgc_range {
	u64 start;
	u64 end;
	u64 used;
	u64 owner;
	struct kgc_stack_record *record;
	u8 *state;
};

void kgc_stack_table_init(struct kgc_stack_table *table, struct kgc_heap *heap,
			  struct kgc_memory *memory);
void kgc_stack_table_destroy(struct kgc_stack_table *table);

/*
 * For a forked child, in two steps, while no thread of the parent can take a record. Those that
 * were free stay unused, since other threads may take them before the fork itself.
 */
int kgc_stack_table_copy(struct kgc_stack_table *to, struct kgc_stack_table *from);
int kgc_stack_table_wake(struct kgc_stack_table *table);

/* The same in one step, for a new member. */
int kgc_stack_table_clone(struct kgc_stack_table *to, struct kgc_stack_table *from);

/* Hands out up to @most records from *@first on. Returns how many, -ENOSPC or -ENOMEM. */
int kgc_stack_table_take(struct kgc_stack_table *table, u32 most, u32 *first);
void kgc_stack_table_give_back(struct kgc_stack_table *table, u32 id);

/* The states of the group that any @id is in, or NULL. */
u8 *kgc_stack_table_states(struct kgc_stack_table *table, u32 id);

/* For any @id. Returns whether it is a range in use; if not, @range->record may be NULL. */
bool kgc_stack_table_read(struct kgc_stack_table *table, u32 id, struct kgc_range *range);

bool kgc_range_is_valid(const struct kgc_layout *layout, u64 start, u64 end, u64 used);

#endif /* KGC_MODULE_MUTATOR_STACK_TABLE_H */
