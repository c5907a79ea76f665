/* SPDX-License-Identifier: GPL-2.0 */
/*
 * glibc's malloc, or mimalloc, which replaces it when linked in. Neither has a limit.
 */
#ifndef BENCH_HEAP_MALLOC_H
#define BENCH_HEAP_MALLOC_H

#include <stdlib.h>
#include <string.h>

#include "plain.h"

#define HEAP_IS_MANUAL		1
#define heap_free(object)	free(object)
#define heap_try_refs(count)	calloc(count, sizeof(void *))
#define heap_try_bytes(bytes)	malloc(bytes)

/* Not calloc(), which in glibc goes past the thread's cache. */
static inline void *heap_try_new(const size_t *type)
{
	void *object = malloc(*type);

	return object ? memset(object, 0, *type) : NULL;
}

#endif
