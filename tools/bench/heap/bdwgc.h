/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The Boehm-Demers-Weiser collector: through GC_malloc(), as programs ordinarily use
 * it, or with BDWGC_INLINE from free lists of the program's own.
 */
#ifndef BENCH_HEAP_BDWGC_H
#define BENCH_HEAP_BDWGC_H

#define GC_THREADS
#include <gc/gc.h>
#include <gc/gc_inline.h>

#include "plain.h"

#define HEAP_IS_MANUAL		0
#define heap_free(object)	((void)(object))
#define heap_try_refs(count)	GC_malloc((count) * sizeof(void *))
#define heap_try_bytes(bytes)	GC_malloc_atomic(bytes)

/* Indexed by size in granules. An uncollectable object, so that it is a root. */
extern __thread void **bdwgc_free_lists;

#ifndef BDWGC_INLINE
#define heap_try_new(type)	GC_malloc(*(type))
#else
/* GC_MALLOC_WORDS() less its call for the incremental mode, which is off. */
static inline void *heap_try_new(const size_t *type)
{
	size_t granules = (*type + GC_GRANULE_BYTES - 1) / GC_GRANULE_BYTES;
	void **list = &bdwgc_free_lists[granules];
	void **object;

	if (__builtin_expect(!*list, 0)) {
		GC_generic_malloc_many(granules * GC_GRANULE_BYTES, GC_I_NORMAL, list);
		if (!*list)
			return NULL;
	}
	object = *list;
	*list = *object;
	__builtin_prefetch(*object, 1);
	*object = NULL;
	return object;
}
#endif

#endif
