/* SPDX-License-Identifier: MIT */
/*
 * Growing arrays and a hash table in malloc'd memory, for reading snapshots.
 */
#ifndef KGC_TABLE_H
#define KGC_TABLE_H

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "compiler.h"

/* Most arrays stay small, and this spares them the first few moves. */
#define KGC__FIRST_CAPACITY	256

/* All zeroes is an empty one. */
struct kgc__vector {
	void *items;
	size_t count;
	size_t capacity;
};

#define KGC__ITEMS(T, vector)	((T *)(vector).items)

/* Makes room for @more items of @size, and returns where they go, or NULL. It counts none. */
static inline void *kgc__vector_room(struct kgc__vector *vector, size_t size, size_t more)
{
	if (!vector->items || vector->capacity - vector->count < more) {
		size_t capacity = 2 * vector->count + more + KGC__FIRST_CAPACITY;
		void *items = realloc(vector->items, capacity * size);

		if (!items)
			return NULL;
		vector->items = items;
		vector->capacity = capacity;
	}
	return (char *)vector->items + vector->count * size;
}

/* Returns 0 or -ENOMEM. */
static inline int kgc__vector_add(struct kgc__vector *vector, size_t size, const void *items,
				  size_t count)
{
	void *room = kgc__vector_room(vector, size, count);

	if (!room)
		return -ENOMEM;
	memcpy(room, items, count * size);
	vector->count += count;
	return 0;
}

struct kgc__entry {
	uint64_t key;
	uint32_t value;		/* 0 in a free entry */
};

/* It is at most half full, and its capacity is a power of two. All zeroes is an empty one. */
struct kgc__table {
	struct kgc__entry *entries;
	size_t count;
	size_t capacity;
};

static inline struct kgc__entry *kgc__table_find(const struct kgc__table *table, uint64_t key)
{
	size_t at = (size_t)((key ^ key >> 29) * 0x9e3779b97f4a7c15 >> 32);

	for (;; at++) {
		struct kgc__entry *entry = &table->entries[at & (table->capacity - 1)];

		if (!entry->value || entry->key == key)
			return entry;
	}
}

/* Returns 0 if @key is absent. */
static inline uint32_t kgc__table_get(const struct kgc__table *table, uint64_t key)
{
	return table->count ? kgc__table_find(table, key)->value : 0;
}

/* @key is absent and @value is not 0. Returns 0 or -ENOMEM. */
static inline int kgc__table_add(struct kgc__table *table, uint64_t key, uint32_t value)
{
	const struct kgc__entry entry = { key, value };
	struct kgc__table grown = *table;
	size_t i;

	if (2 * table->count >= table->capacity) {
		grown.capacity = table->capacity ? 2 * table->capacity : KGC__FIRST_CAPACITY;
		grown.entries = (struct kgc__entry *)calloc(grown.capacity, sizeof(entry));
		if (!grown.entries)
			return -ENOMEM;
		for (i = 0; i < table->capacity; i++)
			if (table->entries[i].value)
				*kgc__table_find(&grown, table->entries[i].key) = table->entries[i];
		free(table->entries);
		*table = grown;
	}
	*kgc__table_find(table, key) = entry;
	table->count++;
	return 0;
}

#endif /* KGC_TABLE_H */
