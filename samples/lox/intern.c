// SPDX-License-Identifier: MIT
/*
 * The table of all strings, which keeps none of them alive. To move a weak slot is to load it,
 * which saves its string from the marking in progress. So the entries stay in their blocks and are
 * chained by number, and a sweep frees those that the collector has cleared.
 */
#include "error.h"
#include "intern.h"

#define BLOCK_ENTRIES		256
#define MAX_STRING_BYTES	(UINT32_MAX - 1)

struct intern_entry {
	KGC_WEAK(struct string) string;
	uint32_t hash;
	uint32_t next;		/* in its bucket, or among the vacant; 0 ends a chain */
};

struct intern_block {
	uint32_t buckets[BLOCK_ENTRIES];
	struct intern_entry entries[];
};

struct intern_table {
	uint32_t capacity;	/* of entries and of buckets; a power of two */
	uint32_t vacant;

	KGC_REF(struct intern_block) blocks[];
};

KGC_DEFINE_FLEX_TYPE(string_type, struct string, bytes);
KGC_DEFINE_FLEX_TYPE(intern_block_type, struct intern_block, entries, entries[0].string);
KGC_DEFINE_FLEX_TYPE(intern_table_type, struct intern_table, blocks);

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

/* A string has room for whole words, and is zero past its length. */
static uint32_t hash_string(const struct string *string)
{
	uint64_t hash = string->length;
	uint64_t word;

	for (size_t at = 0; at < string->length; at += sizeof(word)) {
		memcpy(&word, string->bytes + at, sizeof(word));
		hash = mix(hash, word);
	}
	return mix(hash, 0);
}

static struct intern_entry *entry_at(struct intern_table *table, uint32_t number)
{
	return &kgc_load(&table->blocks[number / BLOCK_ENTRIES])->entries[number % BLOCK_ENTRIES];
}

static uint32_t *bucket_for(struct intern_table *table, uint32_t hash)
{
	uint32_t number = hash & (table->capacity - 1);

	return &kgc_load(&table->blocks[number / BLOCK_ENTRIES])->buckets[number % BLOCK_ENTRIES];
}

static void push(uint32_t *chain, struct intern_entry *entry, uint32_t number)
{
	entry->next = *chain;
	*chain = number;
}

/* A sweep leaves at least half of the entries vacant. */
static size_t capacity_for(struct intern_table *old)
{
	size_t nr_alive = 0;

	if (!old)
		return BLOCK_ENTRIES;
	for (uint32_t number = 1; number < old->capacity; number++)
		nr_alive += !kgc_weak_is_null(&entry_at(old, number)->string);
	return (size_t)old->capacity * (nr_alive < old->capacity / 2 ? 1 : 2);
}

static struct intern_table *sweep(struct vm *vm, struct intern_table *old)
{
	size_t capacity = capacity_for(old), nr_blocks = capacity / BLOCK_ENTRIES;
	struct intern_table *table;

	if (capacity > UINT32_MAX)
		runtime_error(vm, "Too many strings.");
	table = checked(vm, kgc_new_flex(&intern_table_type, nr_blocks));
	table->capacity = capacity;
	for (size_t i = 0; i < nr_blocks; i++) {
		struct intern_block *block;

		if (old && i < old->capacity / BLOCK_ENTRIES)
			block = kgc_load(&old->blocks[i]);
		else
			block = checked(vm, kgc_new_flex(&intern_block_type, BLOCK_ENTRIES));
		memset(block->buckets, 0, sizeof(block->buckets));
		kgc_store(&table->blocks[i], block);
	}
	for (uint32_t number = capacity - 1; number; number--) {
		struct intern_entry *entry = entry_at(table, number);
		bool is_vacant = kgc_weak_is_null(&entry->string);

		push(is_vacant ? &table->vacant : bucket_for(table, entry->hash), entry, number);
	}
	return table;
}

/* Returns the live string that equals @string, which is @string if there was none. */
static struct string *canonical(struct vm *vm, struct string *string)
{
	struct intern_table *table = vm->strings;
	struct intern_entry *entry;
	uint32_t number, *bucket;

	if (!table || !table->vacant) {
		table = sweep(vm, table);
		vm->strings = table;
	}
	string->hash = hash_string(string);
	bucket = bucket_for(table, string->hash);
	for (number = *bucket; number; number = entry->next) {
		struct string *other;

		entry = entry_at(table, number);
		other = entry->hash == string->hash ? kgc_load_weak(&entry->string) : NULL;
		if (other && other->length == string->length &&
		    !memcmp(other->bytes, string->bytes, string->length))
			return other;
	}
	number = table->vacant;
	entry = entry_at(table, number);
	table->vacant = entry->next;
	entry->hash = string->hash;
	kgc_store_weak(&entry->string, string);
	push(bucket, entry, number);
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
