/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The allocator under test. HEAP_HEADER names the header that defines:
 *
 *   HEAP_REF(T), HEAP_DEFINE_TYPE()	as KGC_REF() and KGC_DEFINE_TYPE()
 *   heap_load(), heap_store()		as kgc_load() and kgc_store()
 *   heap_try_new(), heap_try_refs()	a zeroed object or array of slots, or NULL
 *   heap_try_bytes()			pointer-free bytes, perhaps not zeroed, or NULL
 *   heap_try_make()			as KGC_MAKE(), if it is to be used
 *   HEAP_IS_MANUAL, heap_free()	whether garbage must be freed, and how
 *
 * The C file of the same name has the functions below; hooks.c has defaults.
 */
#ifndef BENCH_HEAP_H
#define BENCH_HEAP_H

#include "../harness.h"
#include HEAP_HEADER

void heap_create(size_t limit);
void heap_enter_thread(void);
void heap_leave_thread(void);

/* Lets a global variable hold @object for good. */
void heap_share(void *object);

/* The allocator's own statistics of the timed section. One thread may sample. */
void heap_start_counting(void);
void heap_sample(void);
void heap_report_counters(void);

static inline void *heap_checked(void *object)
{
	bench_check(!!object, "the heap is full");
	return object;
}

#define heap_new(type)		heap_checked(heap_try_new(type))
#define heap_new_refs(count)	heap_checked(heap_try_refs(count))
#define heap_new_bytes(bytes)	heap_checked(heap_try_bytes(bytes))

#endif
