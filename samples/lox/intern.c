// SPDX-License-Identifier: MIT
/*
 * The table of all strings, which keeps none of them alive. The collector only
 * clears a dead string's slot. The hash beside it stays, and so the entry turns
 * into a tombstone by itself, until it is reused or the table is rebuilt.
 */
#include "error.h"
#include "intern.h"

#define MIN_ENTRIES		256
#define MAX_STRING_BYTES	(UINT32_MAX - 1)

struct intern_entry {
	KGC_WEAK(struct string) string;
	uint32_t hash;		/* 0 if it was never used */
};

struct intern_table {
	size_t capacity;	/* a power of two */
	size_t nr_used;		/* with the tombstones */
	struct intern_entry entries[];
};

KGC_DEFINE_FLEX_TYPE(string_type, struct string, bytes);
KGC_DEFINE_FLEX_TYPE(intern_table_type, struct intern_table, entries, entries[0].string);

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* Never 0. A string has room for whole words, and is zero past its length. */
static uint32_t hash_string(const struct string *string)
{
	uint64_t hash = string->length;
	uint64_t word;

	for (size_t at = 0; at < string->length; at += sizeof(word)) {
		memcpy(&word, string->bytes + at, sizeof(word));
		hash = mix(hash, word);
	}
	return (uint32_t)mix(hash, 0) ?: 1;
}

static struct intern_entry *next_entry(struct intern_table *table, size_t *index)
{
	return &table->entries[(*index)++ & (table->capacity - 1)];
}

static void move_entry(struct intern_table *table, struct intern_entry *from)
{
	size_t index = from->hash;
	struct intern_entry *to;

	do {
		to = next_entry(table, &index);
	} while (to->hash);
	to->hash = from->hash;
	heap_move_weak(&to->string, &from->string);
	table->nr_used++;
}

/* Drops the tombstones. The table may well shrink. */
static struct intern_table *rebuild(struct vm *vm, struct intern_table *old)
{
	size_t old_capacity = old ? old->capacity : 0;
	size_t capacity = MIN_ENTRIES;
	struct intern_table *table;
	size_t nr_alive = 0;

	for (size_t i = 0; i < old_capacity; i++)
		nr_alive += !!kgc_load_weak(&old->entries[i].string);
	while (capacity < 2 * nr_alive)
		capacity *= 2;

	table = checked(vm, kgc_new_flex(&intern_table_type, capacity));
	table->capacity = capacity;
	for (size_t i = 0; i < old_capacity; i++)
		if (kgc_load_weak(&old->entries[i].string))
			move_entry(table, &old->entries[i]);
	return table;
}

/* Returns the live string that equals @string, which is @string if there was none. */
static struct string *canonical(struct vm *vm, struct string *string)
{
	struct intern_table *table = vm->strings;
	struct intern_entry *entry, *vacant = NULL;
	size_t index;

	if (!table || table->nr_used >= table->capacity / 4 * 3) {
		table = rebuild(vm, table);
		vm->strings = table;
	}
	string->hash = hash_string(string);
	index = string->hash;

	/*
	 * A weak load saves its string from the marking in progress, so look only
	 * at the entries whose hash matches.
	 */
	while ((entry = next_entry(table, &index))->hash) {
		struct string *other;

		if (entry->hash != string->hash)
			continue;
		other = kgc_load_weak(&entry->string);
		if (!other)
			vacant = entry;
		else if (other->length == string->length &&
			 !memcmp(other->bytes, string->bytes, string->length))
			return other;
	}
	if (!vacant) {
		vacant = entry;
		vacant->hash = string->hash;
		table->nr_used++;
	}
	kgc_store_weak(&vacant->string, string);
	return string;
}

static struct string *new_string(struct vm *vm, size_t length)
{
	struct string *string;

	if (length > MAX_STRING_BYTES)
		runtime_error(vm, "String too long.");
	string = checked(vm, kgc_new_flex(&string_type, (length | 7) + 1));
	string->length = length;
	return string;
}

struct string *intern(struct vm *vm, struct text text)
{
	struct string *string = new_string(vm, text.length);

	memcpy(string->bytes, text.start, text.length);
	return canonical(vm, string);
}

struct string *concatenate(struct vm *vm, const struct string *left, const struct string *right)
{
	struct string *string = new_string(vm, (size_t)left->length + right->length);

	memcpy(string->bytes, left->bytes, left->length);
	memcpy(string->bytes + left->length, right->bytes, right->length);
	return canonical(vm, string);
}
