/* SPDX-License-Identifier: MIT */
/*
 * The keys and values, all on the kgc heap. Any thread of any worker may call any function.
 */
#ifndef CACHE_STORE_H
#define CACHE_STORE_H

#include "text.h"

struct store_usage {
	size_t keys;
	size_t bytes;		/* of entries and tables, with their headers */
	size_t max_bytes;
	size_t evictions;
};

/* Evicts to stay within @max_bytes, unless that is 0. Returns 0 or a negative errno. */
int store_init(size_t max_bytes);

/*
 * @value points into the heap. For as long as the caller keeps it in its locals
 * it stays good and unchanged, whatever happens to the key.
 */
bool store_get(struct text key, struct text *value);

/* Returns 0 or -ENOMEM. */
int store_set(struct text key, struct text value);

/* Returns 0, -EINVAL if the value is not a number, -ERANGE or -ENOMEM. */
int store_increment(struct text key, long long *result);

bool store_delete(struct text key);
void store_clear(void);
struct store_usage store_usage(void);

/*
 * Calls @visit for each key until it returns false. This takes no lock, so it is only for a
 * child that was forked while no thread was changing the store.
 */
void store_walk(bool (*visit)(struct text key, struct text value, void *context), void *context);

#endif /* CACHE_STORE_H */
