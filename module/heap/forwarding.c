// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/bitmap.h>
#include <linux/overflow.h>
#include <linux/sched.h>
#include <linux/string.h>

#include "heap/forwarding.h"
#include "os/memory.h"

/* The region itself, and its copies fill less than two more. */
#define DESTINATIONS_PER_REGION	3

/* For the regions that are open when the relocation begins, or part filled when it ends. */
#define SPARE_DESTINATIONS	8

static size_t groups_bytes(const struct kgc_region *region)
{
	return region->nr_starts / KGC_GROUP_WORDS * sizeof(struct kgc_forwarding_group);
}

static size_t table_bytes(const struct kgc_region *region)
{
	return ALIGN(groups_bytes(region) + region->nr_objects * sizeof(u32), KGC_TABLE_ALIGN);
}

void kgc_tables_free(struct kgc_space *space, struct kgc_tables *tables, int gen)
{
	if (tables->index)
		kgc_memory_release(space->memory, kgc_layout_tables(&space->layout, gen),
				   tables->bytes, tables->index);
	atomic_long_sub(tables->bytes, &space->metadata);
	memset(tables, 0, sizeof(*tables));
}

/* A steady program keeps its block, and so its page-table entries for it. */
static int make_room(struct kgc_space *space, struct kgc_tables *tables, int gen, size_t bytes)
{
	if (bytes <= tables->bytes && bytes >= tables->bytes / 4)
		return 0;

	kgc_tables_free(space, tables, gen);
	bytes = ALIGN(bytes + (gen == KGC_YOUNG ? bytes / 4 : 0), PAGE_SIZE);
	if (bytes <= space->layout.tables_bytes)
		tables->index = kgc_memory_commit(space->memory,
						  kgc_layout_tables(&space->layout, gen), bytes);
	if (!tables->index)
		return -ENOMEM;
	tables->bytes = bytes;
	atomic_long_add(bytes, &space->metadata);
	return 0;
}

bool kgc_tables_count(struct kgc_region *region)
{
	region->nr_objects = bitmap_weight(region->valid, region->nr_starts);
	/* Ranks have 16 bits, which is enough unless objects overlap. */
	return region->nr_objects <= region->bytes / KGC_MIN_OBJECT_BYTES;
}

void kgc_tables_fill(struct kgc_tables *tables, const struct kgc_layout *layout,
		     const struct kgc_region *region)
{
	size_t at = tables->index->table_at[region->offset >> layout->region_shift];
	struct kgc_forwarding_group *groups = (void *)tables->index + at * KGC_TABLE_ALIGN;
	unsigned long i, rank = 0;

	for (i = 0; i < BITS_TO_LONGS(region->nr_starts); i++) {
		groups[i / 4].bits[i % 4] = region->valid[i];
		groups[i / 4].rank[i % 4] = rank;
		rank += hweight64(region->valid[i]);
	}
	memset((void *)groups + groups_bytes(region), 0, region->nr_objects * sizeof(u32));
}

void kgc_tables_open(struct kgc_tables *tables)
{
	tables->nr_regions = tables->max_destinations ? tables->index->nr_regions : 0;
}

int kgc_tables_rebuild(struct kgc_space *space, struct kgc_tables *tables, int gen,
		       struct list_head *regions, unsigned int nr_others)
{
	u32 nr_regions = READ_ONCE(space->nr_regions);
	size_t index_bytes = ALIGN(struct_size(tables->index, table_at, nr_regions),
				   KGC_TABLE_ALIGN);
	size_t head_bytes, bytes = 0;
	struct kgc_region *region;
	u32 max_destinations = SPARE_DESTINATIONS + nr_others * DESTINATIONS_PER_REGION;
	int err;

	tables->nr_regions = 0;
	tables->max_destinations = 0;
	if (list_empty(regions))
		return 0;
	list_for_each_entry(region, regions, link) {
		bytes += table_bytes(region);
		max_destinations += DESTINATIONS_PER_REGION;
		cond_resched();
	}
	head_bytes = index_bytes + ALIGN(max_destinations * sizeof(u32), KGC_TABLE_ALIGN);
	err = make_room(space, tables, gen, head_bytes + bytes);
	if (err)
		return err;

	memset(tables->index, 0, head_bytes);
	tables->index->nr_regions = nr_regions;
	tables->index->destinations_at = index_bytes / KGC_TABLE_ALIGN;
	tables->destinations = (void *)tables->index + index_bytes;
	tables->nr_destinations = 1;
	tables->max_destinations = max_destinations;
	bytes = head_bytes;
	list_for_each_entry(region, regions, link) {
		tables->index->table_at[region->offset >> space->layout.region_shift] =
			bytes / KGC_TABLE_ALIGN;
		bytes += table_bytes(region);
		region->number[gen] = kgc_tables_add_destination(tables, &space->layout, region);
		cond_resched();
	}
	return 0;
}

u32 kgc_tables_add_destination(struct kgc_tables *tables, const struct kgc_layout *layout,
			       const struct kgc_region *region)
{
	if (tables->nr_destinations >= tables->max_destinations)
		return 0;
	tables->destinations[tables->nr_destinations] = region->offset >> layout->region_shift;
	return tables->nr_destinations++;
}
