// SPDX-License-Identifier: MIT
/*
 * A hash table in shards, each with a lock. To delete, replace or evict an entry
 * is only to unlink it: the collector frees it once no thread is reading it, and
 * closes the gap.
 *
 * A worker process may die at any instruction. So each change takes effect with one store,
 * and whoever takes a dead worker's lock finishes its resizing and counts the shard again.
 */
#include <kgc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/random.h>

#include "store.h"

#define SHARDS			64
#define MIN_BUCKETS		8
#define EVICTION_SAMPLES	5

/* A slot has a struct around it, so that functions can take and return its address. */
struct link {
	KGC_REF(struct entry) entry;
};

struct entry {
	struct link next;
	uint32_t used_at;	/* by its shard's clock */
	uint32_t key_length;
	char bytes[];		/* the key and then the value; they never change */
};

struct table {
	size_t length;		/* a power of two */
	struct link buckets[];
};

KGC_DEFINE_FLEX_TYPE(entry_type, struct entry, bytes, next.entry);
KGC_DEFINE_FLEX_TYPE(table_type, struct table, buckets, buckets[0].entry);

struct shard {
	KGC_REF(struct table) table;
	KGC_REF(struct table) old;	/* while its entries are being moved */
	pthread_mutex_t lock;		/* guards the other members, the tables and their chains */
	size_t keys;
	atomic_size_t bytes;		/* read without the lock */
	size_t evictions;
	uint32_t clock;
};

struct store {
	size_t max_bytes;
	struct shard shards[];
};

KGC_DEFINE_FLEX_TYPE(store_type, struct store, shards, shards[0].table, shards[0].old);

/* It is pinned, so it is at the same address in every worker, and its locks never move. */
static struct store *store;
static atomic_ullong draws;
static uint64_t seed;

static uint64_t mix(uint64_t word)
{
	word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
	word = (word ^ word >> 29) * 0xbf58476d1ce4e5b9;
	return word ^ word >> 32;
}

static uint64_t hash_of(struct text key)
{
	uint64_t hash = seed + key.length;

	for (size_t at = 0; at < key.length; at += sizeof(hash)) {
		size_t left = key.length - at;
		uint64_t word = 0;

		memcpy(&word, key.bytes + at, left < sizeof(word) ? left : sizeof(word));
		hash = mix(mix(hash) ^ word);
	}
	return hash;
}

static uint64_t draw(void)
{
	return mix(seed + draws++);
}

static struct text key_of(const struct entry *entry)
{
	return (struct text){ entry->bytes, entry->key_length };
}

static struct text value_of(const struct entry *entry)
{
	return (struct text){ entry->bytes + entry->key_length,
			      kgc_size(entry) - sizeof(*entry) - entry->key_length };
}

static size_t cost_of(const void *object)
{
	return object ? KGC_HEADER_BYTES + (kgc_size(object) + 7) / 8 * 8 : 0;
}

static void set_bytes(struct shard *shard, size_t bytes)
{
	atomic_store_explicit(&shard->bytes, bytes, memory_order_relaxed);
}

/* Either object may be NULL. */
static void account(struct shard *shard, const void *added, const void *removed)
{
	set_bytes(shard, shard->bytes + cost_of(added) - cost_of(removed));
}

static size_t total_bytes(void)
{
	size_t bytes = 0;

	for (int index = 0; index < SHARDS; index++)
		bytes += store->shards[index].bytes;
	return bytes;
}

static struct table *table_of(struct shard *shard)
{
	return kgc_load(&shard->table);
}

static struct link *bucket_of(struct table *table, uint64_t hash)
{
	return &table->buckets[hash / SHARDS & (table->length - 1)];
}

/* The link that holds the key's entry, or else the empty one at the end of its chain. */
static struct link *find(struct shard *shard, uint64_t hash, struct text key)
{
	struct link *link = bucket_of(table_of(shard), hash);
	struct entry *entry;

	while ((entry = kgc_load(&link->entry)) &&
	       (entry->key_length != key.length || memcmp(entry->bytes, key.bytes, key.length)))
		link = &entry->next;
	return link;
}

/* Only the last of a chain can be in two chains at once, as it is between these two stores. */
static void move_last(struct shard *shard, struct link *link)
{
	struct entry *entry = kgc_load(&link->entry);

	while (kgc_load(&entry->next.entry)) {
		link = &entry->next;
		entry = kgc_load(&link->entry);
	}
	kgc_store(&find(shard, hash_of(key_of(entry)), key_of(entry))->entry, entry);
	kgc_store(&link->entry, NULL);
}

static void finish_resizing(struct shard *shard)
{
	struct table *old = kgc_load(&shard->old);

	for (size_t i = 0; old && old != table_of(shard) && i < old->length; i++)
		while (kgc_load(&old->buckets[i].entry))
			move_last(shard, &old->buckets[i]);
	kgc_store(&shard->old, NULL);
}

/* Without memory for a new table, the old one still works. */
static bool resize(struct shard *shard, size_t length)
{
	struct table *table = kgc_new_flex(&table_type, length);

	if (!table)
		return false;
	table->length = length;
	account(shard, table, table_of(shard));
	kgc_store(&shard->old, table_of(shard));
	kgc_store(&shard->table, table);
	finish_resizing(shard);
	return true;
}

static void recount(struct shard *shard)
{
	struct table *table = table_of(shard);
	size_t bytes = cost_of(table);

	shard->keys = 0;
	for (size_t i = 0; i < table->length; i++) {
		struct entry *entry = kgc_load(&table->buckets[i].entry);

		for (; entry; entry = kgc_load(&entry->next.entry)) {
			bytes += cost_of(entry);
			shard->keys++;
		}
	}
	set_bytes(shard, bytes);
}

static struct shard *lock_shard(uint64_t hash)
{
	struct shard *shard = &store->shards[hash % SHARDS];

	if (pthread_mutex_lock(&shard->lock) == EOWNERDEAD) {
		finish_resizing(shard);
		recount(shard);
		pthread_mutex_consistent(&shard->lock);
	}
	return shard;
}

static void unlock_shard(struct shard *shard)
{
	pthread_mutex_unlock(&shard->lock);
}

static void put_entry(struct shard *shard, struct link *link, struct entry *entry)
{
	struct entry *old = kgc_load(&link->entry);

	entry->used_at = ++shard->clock;
	if (old)
		kgc_store(&entry->next.entry, kgc_load(&old->next.entry));
	kgc_store(&link->entry, entry);
	account(shard, entry, old);
	if (!old && ++shard->keys > table_of(shard)->length)
		resize(shard, 2 * table_of(shard)->length);
}

static bool remove_entry(struct shard *shard, struct link *link)
{
	size_t length = table_of(shard)->length;
	struct entry *entry = kgc_load(&link->entry);

	if (!entry)
		return false;
	kgc_store(&link->entry, kgc_load(&entry->next.entry));
	account(shard, NULL, entry);
	if (--shard->keys < length / 4 && length > MIN_BUCKETS)
		resize(shard, length / 2);
	return true;
}

/* Of a few entries from a random place on, the one unused for longest. Never @spared. */
static struct link *choose_victim(struct shard *shard, const struct entry *spared, int least)
{
	struct table *table = table_of(shard);
	struct link *victim = NULL;
	size_t start = draw();
	uint32_t oldest = 0;
	int samples = 0;

	for (size_t i = 0; i < table->length && samples < EVICTION_SAMPLES; i++) {
		struct link *link = &table->buckets[(start + i) & (table->length - 1)];
		struct entry *entry;

		for (; (entry = kgc_load(&link->entry)); link = &entry->next) {
			if (entry != spared && shard->clock - entry->used_at >= oldest) {
				oldest = shard->clock - entry->used_at;
				victim = link;
			}
			samples++;
		}
	}
	return samples >= least ? victim : NULL;
}

static void evict_for(const struct entry *newest)
{
	uint64_t index;

	if (!store->max_bytes)
		return;
	index = draw();
	for (int barren = 0; total_bytes() > store->max_bytes && barren < 2 * SHARDS; index++) {
		struct shard *shard = lock_shard(index);
		/* The oldest of a shard's last few keys may be the busiest of all. */
		struct link *victim =
			choose_victim(shard, newest, barren < SHARDS ? EVICTION_SAMPLES : 1);

		if (victim) {
			remove_entry(shard, victim);
			shard->evictions++;
		}
		unlock_shard(shard);
		barren = victim ? 0 : barren + 1;
	}
}

static struct entry *new_entry(struct text key, struct text value)
{
	struct entry *entry = NULL;

	/* One request must not be able to evict everything. */
	if (!store->max_bytes || key.length + value.length <= store->max_bytes / 2)
		entry = kgc_new_flex(&entry_type, key.length + value.length);
	if (!entry)
		return NULL;
	entry->key_length = key.length;
	memcpy(entry->bytes, key.bytes, key.length);
	memcpy(entry->bytes + key.length, value.bytes, value.length);
	return entry;
}

int store_init(size_t max_bytes)
{
	pthread_mutexattr_t robust;

	if (getrandom(&seed, sizeof(seed), GRND_INSECURE) < 0)
		return -errno;
	store = kgc_new_flex(&store_type, SHARDS);
	if (!store || kgc_pin(store))
		return -ENOMEM;
	store->max_bytes = max_bytes;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	for (struct shard *shard = store->shards; shard < store->shards + SHARDS; shard++) {
		pthread_mutex_init(&shard->lock, &robust);
		if (!resize(shard, MIN_BUCKETS))
			return -ENOMEM;
	}
	return 0;
}

bool store_get(struct text key, struct text *value)
{
	uint64_t hash = hash_of(key);
	struct shard *shard = lock_shard(hash);
	struct entry *entry = kgc_load(&find(shard, hash, key)->entry);

	if (entry) {
		entry->used_at = ++shard->clock;
		*value = value_of(entry);
	}
	unlock_shard(shard);
	return entry;
}

int store_set(struct text key, struct text value)
{
	struct entry *entry = new_entry(key, value);
	uint64_t hash = hash_of(key);
	struct shard *shard;

	if (!entry)
		return -ENOMEM;
	shard = lock_shard(hash);
	put_entry(shard, find(shard, hash, key), entry);
	unlock_shard(shard);
	evict_for(entry);
	return 0;
}

static int successor(const struct entry *entry, long long *result)
{
	long long number = 0;

	if (entry && !parse_number(value_of(entry), &number))
		return -EINVAL;
	return __builtin_add_overflow(number, 1, result) ? -ERANGE : 0;
}

int store_increment(struct text key, long long *result)
{
	uint64_t hash = hash_of(key);
	struct shard *shard = lock_shard(hash);
	struct link *link = find(shard, hash, key);
	int err = successor(kgc_load(&link->entry), result);
	struct entry *entry = NULL;
	char digits[NUMBER_BYTES];

	if (!err)
		entry = new_entry(key, format_number(*result, digits));
	if (entry)
		put_entry(shard, link, entry);
	unlock_shard(shard);
	if (!entry)
		return err ? err : -ENOMEM;
	evict_for(entry);
	return 0;
}

bool store_delete(struct text key)
{
	uint64_t hash = hash_of(key);
	struct shard *shard = lock_shard(hash);
	bool found = remove_entry(shard, find(shard, hash, key));

	unlock_shard(shard);
	return found;
}

void store_clear(void)
{
	for (int index = 0; index < SHARDS; index++) {
		struct shard *shard = lock_shard(index);
		struct table *table = table_of(shard);

		/* In place, so that it works when the heap is full. */
		for (size_t i = 0; i < table->length; i++)
			kgc_store(&table->buckets[i].entry, NULL);
		recount(shard);
		resize(shard, MIN_BUCKETS);
		unlock_shard(shard);
	}
}

struct store_usage store_usage(void)
{
	struct store_usage usage = { .max_bytes = store->max_bytes };

	for (int index = 0; index < SHARDS; index++) {
		struct shard *shard = lock_shard(index);

		usage.keys += shard->keys;
		usage.bytes += shard->bytes;
		usage.evictions += shard->evictions;
		unlock_shard(shard);
	}
	return usage;
}

void store_walk(bool (*visit)(struct text key, struct text value, void *context), void *context)
{
	for (struct shard *shard = store->shards; shard < store->shards + SHARDS; shard++) {
		struct table *table = table_of(shard);

		for (size_t i = 0; i < table->length; i++) {
			struct entry *entry = kgc_load(&table->buckets[i].entry);

			for (; entry; entry = kgc_load(&entry->next.entry))
				if (!visit(key_of(entry), value_of(entry), context))
					return;
		}
	}
}
