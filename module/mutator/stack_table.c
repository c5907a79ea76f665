// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/build_bug.h>
#include <linux/sched.h>

#include "mutator/stack_table.h"
#include "os/memory.h"

#define PAGE_RECORDS	(PAGE_SIZE / sizeof(struct kgc_stack_record))

/* Room for every number, and for chunks that are not full. */
#define MAX_FREED_BYTES	(2 * KGC_MAX_STACKS * sizeof(u64))

void kgc_stack_table_init(struct kgc_stack_table *table, struct kgc_heap *heap,
			  struct kgc_memory *memory)
{
	BUILD_BUG_ON(sizeof(struct kgc_stack_record) != KGC_STACK_GROUP);
	table->heap = heap;
	table->memory = memory;
	xa_init_flags(&table->pages, XA_FLAGS_ACCOUNT);
	kgc_worklist_init(&table->freed);
}

static struct kgc_memory *memory_of(const struct kgc_stack_table *table)
{
	return table->memory ?: table->heap->space.memory;
}

static unsigned long page_offset_of(const struct kgc_stack_table *table, unsigned long index)
{
	return kgc_layout_stack_table(&table->heap->space.layout) + index * PAGE_SIZE;
}

void kgc_stack_table_destroy(struct kgc_stack_table *table)
{
	unsigned long index;
	void *view;

	xa_for_each(&table->pages, index, view) {
		kgc_memory_release(memory_of(table), page_offset_of(table, index), PAGE_SIZE, view);
		atomic_long_sub(PAGE_SIZE, &table->heap->space.metadata);
		cond_resched();
	}
	xa_destroy(&table->pages);
	kgc_worklist_empty(&table->heap->chunks, &table->freed);
}

static int add_page(struct kgc_stack_table *table, unsigned long index, bool inherited)
{
	struct kgc_memory *memory = memory_of(table);
	unsigned long offset = page_offset_of(table, index);
	void *view = inherited ? kgc_memory_claim(memory, offset, PAGE_SIZE, PAGE_SIZE) :
				 kgc_memory_commit(memory, offset, PAGE_SIZE);

	if (!view)
		return -ENOMEM;
	if (xa_insert(&table->pages, index, view, GFP_KERNEL_ACCOUNT)) {
		kgc_memory_release(memory, offset, PAGE_SIZE, view);
		return -ENOMEM;
	}
	atomic_long_add(PAGE_SIZE, &table->heap->space.metadata);
	return 0;
}

int kgc_stack_table_copy(struct kgc_stack_table *to, struct kgc_stack_table *from)
{
	size_t bytes = DIV_ROUND_UP(from->end, PAGE_RECORDS) * PAGE_SIZE;

	to->end = from->end;
	to->count = from->count;
	return !bytes ? 0 : kgc_memory_copy(to->heap->space.memory, from->heap->space.memory,
					    page_offset_of(from, 0), bytes, NULL, false);
}

int kgc_stack_table_wake(struct kgc_stack_table *table)
{
	unsigned long index;
	int err = 0;

	for (index = 0; index * PAGE_RECORDS < table->end && !err; index++) {
		err = add_page(table, index, true);
		cond_resched();
	}
	return err;
}

int kgc_stack_table_clone(struct kgc_stack_table *to, struct kgc_stack_table *from)
{
	unsigned long index;
	void *view;

	xa_for_each(&from->pages, index, view) {
		if (add_page(to, index, false))
			return -ENOMEM;
		memcpy(xa_load(&to->pages, index), view, PAGE_SIZE);
		cond_resched();
	}
	to->count = from->count;
	WRITE_ONCE(to->end, from->end);
	return 0;
}

int kgc_stack_table_take(struct kgc_stack_table *table, u32 most, u32 *first)
{
	u32 count;
	u64 id;

	if (kgc_worklist_take(&table->heap->chunks, &table->freed, &id, 1)) {
		*first = id;
		return 1;
	}
	if (table->count == KGC_MAX_STACKS)
		return -ENOSPC;
	if (!(table->end % PAGE_RECORDS) && add_page(table, table->end / PAGE_RECORDS, false))
		return -ENOMEM;
	*first = table->end + !(table->end % KGC_STACK_GROUP);
	count = min3(most, KGC_STACK_GROUP - *first % KGC_STACK_GROUP,
		     KGC_MAX_STACKS - table->count);
	table->count += count;
	WRITE_ONCE(table->end, *first + count);
	return count;
}

/* Without memory the record only goes unused. */
void kgc_stack_table_give_back(struct kgc_stack_table *table, u32 id)
{
	u64 word = id;

	kgc_worklist_add(&table->heap->chunks, &table->freed, &word, 1, MAX_FREED_BYTES);
}

u8 *kgc_stack_table_states(struct kgc_stack_table *table, u32 id)
{
	struct kgc_stack_record *records = xa_load(&table->pages, id / PAGE_RECORDS);

	return records ? (u8 *)&records[ALIGN_DOWN(id % PAGE_RECORDS, KGC_STACK_GROUP)] : NULL;
}

bool kgc_range_is_valid(const struct kgc_layout *layout, u64 start, u64 end, u64 used)
{
	u64 base = kgc_addr_bits(layout->base);

	return start < end && end - start <= KGC_MAX_STACK_BYTES &&
	       IS_ALIGNED(used, KGC_WORD_BYTES) &&
	       (start >= base + layout->heap_bytes || end <= base);
}

bool kgc_stack_table_read(struct kgc_stack_table *table, u32 id, struct kgc_range *range)
{
	u8 *states = kgc_stack_table_states(table, id);
	struct kgc_stack_record *record;

	*range = (struct kgc_range){};
	if (!states || !(id % KGC_STACK_GROUP))
		return false;
	record = (struct kgc_stack_record *)states + id % KGC_STACK_GROUP;
	*range = (struct kgc_range){
		READ_ONCE(record->start), READ_ONCE(record->end), READ_ONCE(record->used),
		READ_ONCE(record->owner), record, states + id % KGC_STACK_GROUP,
	};
	return range->start && kgc_range_is_valid(&table->heap->space.layout, range->start,
						  range->end, range->used);
}
