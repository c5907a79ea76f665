// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/slab.h>
#include <linux/sort.h>

#include "mark/census.h"

void kgc_census_init(struct kgc_census *census, struct kgc_pool *pool)
{
	census->heap = pool->heap;
	census->pool = pool;
	spin_lock_init(&census->lock);
}

void kgc_census_destroy(struct kgc_census *census)
{
	kvfree(census->rows);
}

/* @rows is indexed by type. Row 0 takes the headers that name none. */
static void count_region(const struct kgc_region *region, struct kgc_census_row *rows, u32 nr_rows)
{
	unsigned long bit;

	for_each_set_bit(bit, region->marks, region->nr_starts) {
		u64 header = READ_ONCE(*kgc_region_word(region, bit * KGC_WORD_BYTES));
		u32 type = kgc_header_type(header) < nr_rows ? kgc_header_type(header) : 0;

		rows[type].type = type;
		rows[type].objects++;
		rows[type].bytes += kgc_region_fit(region, bit * KGC_WORD_BYTES, header);
	}
}

static int most_bytes_first(const void *left, const void *right)
{
	const struct kgc_census_row *a = left, *b = right;

	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Takes over @rows. */
static void publish(struct kgc_census *census, u64 number, struct kgc_census_row *rows, u32 nr_rows)
{
	struct kgc_census_row total = {};
	u32 i, used = 0;

	for (i = 0; i < nr_rows; i++) {
		total.objects += rows[i].objects;
		total.bytes += rows[i].bytes;
		if (rows[i].objects)
			rows[used++] = rows[i];
	}
	sort(rows, used, sizeof(*rows), most_bytes_first, NULL);

	spin_lock(&census->lock);
	census->cycle = number;
	census->total = total;
	census->nr_rows = min_t(u32, used, KGC_CENSUS_ROWS);
	swap(census->rows, rows);
	spin_unlock(&census->lock);
	kvfree(rows);
}

void kgc_census_take_if_wanted(struct kgc_census *census, u64 number)
{
	struct kgc_heap *heap = census->heap;
	struct kgc_census_row *rows;
	struct kgc_region *region;
	unsigned long index;
	u32 nr_rows;

	if (!xchg(&census->wanted, 0))
		return;
	mutex_lock(&heap->types.lock);
	nr_rows = heap->types.count + 1;
	mutex_unlock(&heap->types.lock);
	rows = kvcalloc(nr_rows, sizeof(*rows), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!rows)
		return;

	kgc_for_each_region(&heap->space, region, index) {
		if (kgc_heap_error(heap)) {
			kvfree(rows);
			return;
		}
		if (!region->fresh)
			count_region(region, rows, nr_rows);
		kgc_pool_tend(census->pool);
	}
	publish(census, number, rows, nr_rows);
}
