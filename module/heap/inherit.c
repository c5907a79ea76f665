// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "heap/cards.h"
#include "heap/inherit.h"

/* The pointers in @like lead into @data, except those that only the parent can use. */
struct bequest {
	struct list_head link;
	struct kgc_region like;
	u8 *cards;
	unsigned long data[];
};

void kgc_estate_init(struct kgc_estate *estate)
{
	INIT_LIST_HEAD(&estate->regions);
}

static void free_bequest(struct bequest *bequest)
{
	list_del(&bequest->link);
	kvfree(bequest);
	cond_resched();
}

void kgc_estate_destroy(struct kgc_estate *estate)
{
	while (!list_empty(&estate->regions))
		free_bequest(list_first_entry(&estate->regions, struct bequest, link));
}

/* The cards of a large object lie in several pages, so they go a region at a time. */
static void move_cards(struct kgc_space *space, unsigned int table, struct bequest *bequest,
		       bool save)
{
	size_t at, step = space->layout.region_bytes;

	for (at = 0; at < bequest->like.bytes; at += step) {
		u8 *cards = kgc_card(space, table, bequest->like.offset + at);
		u8 *saved = bequest->cards + (at >> KGC_CARD_SHIFT);

		memcpy(save ? saved : cards, save ? cards : saved, step >> KGC_CARD_SHIFT);
		cond_resched();
	}
}

static int add_region(struct kgc_estate *estate, struct kgc_space *to, struct kgc_space *from,
		      const struct kgc_region *region, unsigned int card_table)
{
	size_t words = BITS_TO_LONGS(region->nr_starts), bitmaps = region->residents ? 2 : 1;
	size_t cards = ALIGN(region->bytes, from->layout.region_bytes) >> KGC_CARD_SHIFT;
	bool trimmed = region->committed < region->bytes;
	DECLARE_BITMAP(keep, KGC_MAX_REGION_PAGES);
	struct bequest *bequest;

	bequest = kvmalloc(struct_size(bequest, data, bitmaps * words) + cards, KGC_GFP_QUIET);
	if (!bequest)
		return -ENOMEM;
	list_add_tail(&bequest->link, &estate->regions);
	bequest->like = *region;
	bequest->like.valid = memcpy(bequest->data, region->valid, words * sizeof(long));
	if (region->residents)
		bequest->like.residents = memcpy(bequest->data + words, region->residents,
						 words * sizeof(long));
	bequest->cards = (u8 *)(bequest->data + bitmaps * words);
	move_cards(from, card_table, bequest, true);
	if (trimmed)
		bequest->like.committed = kgc_region_find_pages(region, keep);
	/* The minimum heap keeps its pages for good, and a huge one cannot be shared in parts. */
	return kgc_memory_copy(to->memory, from->memory, region->offset, region->bytes,
			       trimmed ? keep : NULL,
			       region->offset >= from->min_bytes && !region->huge);
}

int kgc_estate_add_regions(struct kgc_estate *estate, struct kgc_space *to, struct kgc_space *from,
			   unsigned int card_table)
{
	struct kgc_region *region;
	unsigned long index;
	int err = 0;

	WRITE_ONCE(from->lends, true);
	kgc_for_each_region(from, region, index) {
		/* An empty region may have been added since eden was closed, and be used later. */
		if (!err && !bitmap_empty(region->valid, region->nr_starts))
			err = add_region(estate, to, from, region, card_table);
	}
	return err;
}

int kgc_estate_add_tables(struct kgc_estate *estate, struct kgc_space *to, struct kgc_space *from,
			  const struct kgc_tables tables[KGC_GENERATIONS])
{
	int gen, err = 0;

	for (gen = KGC_YOUNG; gen <= KGC_OLD && !err; gen++) {
		estate->tables[gen] = tables[gen];
		if (tables[gen].index)
			err = kgc_memory_copy(to->memory, from->memory,
					      kgc_layout_tables(&from->layout, gen),
					      tables[gen].bytes, NULL, false);
	}
	return err;
}

static int settle_region(struct kgc_space *space, struct bequest *bequest, unsigned int card_table)
{
	const struct kgc_region *like = &bequest->like;
	struct kgc_region *region = kgc_space_take_inherited(space, like);

	if (!region)
		return -ENOMEM;
	region->nr_starts = like->nr_starts;
	if (like->residents) {
		bitmap_copy(region->valid, like->residents, like->nr_starts);
		if (!kgc_region_make_residents(region, KGC_GFP_QUIET))
			return -ENOMEM;
	}
	bitmap_copy(region->valid, like->valid, like->nr_starts);
	region->has_slots = like->has_slots;
	region->has_immobile = like->has_immobile;
	region->walkable = like->walkable;
	region->age = like->age;
	region->stayed = like->stayed;
	atomic_long_set(&region->live_bytes, atomic_long_read(&like->live_bytes));
	move_cards(space, card_table, bequest, false);
	kgc_region_publish(region, like->state);
	return 0;
}

static int settle_tables(struct kgc_space *space, struct kgc_tables *tables,
			 const struct kgc_tables *like, int gen)
{
	void *view;

	if (!like->index)
		return 0;
	view = kgc_memory_claim(space->memory, kgc_layout_tables(&space->layout, gen), like->bytes,
				like->bytes);
	if (!view)
		return -ENOMEM;
	*tables = *like;
	tables->index = view;
	if (like->destinations)
		tables->destinations = view + ((void *)like->destinations - (void *)like->index);
	atomic_long_add(like->bytes, &space->metadata);
	return 0;
}

int kgc_estate_settle(struct kgc_estate *estate, struct kgc_space *space,
		      struct kgc_tables tables[KGC_GENERATIONS], unsigned int card_table)
{
	int gen, err = 0;

	while (!err && !list_empty(&estate->regions)) {
		struct bequest *bequest = list_first_entry(&estate->regions, struct bequest, link);

		err = settle_region(space, bequest, card_table);
		free_bequest(bequest);
	}
	for (gen = KGC_YOUNG; gen <= KGC_OLD; gen++)
		err = err ?: settle_tables(space, &tables[gen], &estate->tables[gen], gen);
	return err;
}

bool kgc_space_claim(struct kgc_space *space, struct kgc_region *region)
{
	if (!region->inherited)
		return true;
	WRITE_ONCE(region->view, kgc_memory_claim(space->memory, region->offset, region->bytes,
						  region->committed));
	region->inherited = !region->view;
	return region->view;
}
