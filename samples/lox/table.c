// SPDX-License-Identifier: MIT
#include "error.h"
#include "table.h"

#define MIN_ENTRIES	4

struct table_entry {
	KGC_REF(struct string) key;
	KGC_VALUE value;
};

struct table {
	uint32_t capacity;	/* a power of two, and at least twice the count */
	uint32_t count;
	struct table_entry entries[];
};

KGC_DEFINE_FLEX_TYPE(table_type, struct table, entries, entries[0].key, entries[0].value);

/* Returns the entry that has @key, or else the empty one where it belongs. */
static struct table_entry *find(struct table *table, const struct string *key)
{
	for (uint32_t index = key->hash;; index++) {
		struct table_entry *entry = &table->entries[index & (table->capacity - 1)];
		const struct string *found = kgc_load(&entry->key);

		if (found == key || !found)
			return entry;
	}
}

struct value table_get(struct table *table, const struct string *key)
{
	return table ? load_value(&find(table, key)->value) : ABSENT;
}

static struct table *grow(struct vm *vm, struct table *old)
{
	uint32_t capacity = old ? 2 * old->capacity : MIN_ENTRIES;
	struct table *table = checked(vm, kgc_new_flex(&table_type, capacity));

	table->capacity = capacity;
	return table_add_all(vm, table, old);
}

struct table *table_set(struct vm *vm, struct table *table, struct string *key, struct value value)
{
	struct table_entry *entry;

	if (!table || table->count == table->capacity / 2)
		table = grow(vm, table);
	entry = find(table, key);
	table->count += !kgc_load(&entry->key);
	kgc_store(&entry->key, key);
	store_value(&entry->value, value);
	return table;
}

struct table *table_add_all(struct vm *vm, struct table *table, struct table *from)
{
	for (uint32_t i = 0; from && i < from->capacity; i++) {
		struct string *key = kgc_load(&from->entries[i].key);

		if (key)
			table = table_set(vm, table, key, load_value(&from->entries[i].value));
	}
	return table;
}
