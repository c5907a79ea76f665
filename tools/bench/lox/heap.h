/* SPDX-License-Identifier: GPL-2.0 */
/*
 * samples/lox/heap.h on bdwgc, set up as an author who cared for speed would:
 * no barriers, inline free lists, pointer-free objects allocated as such,
 * parallel marking, and no padding for interior pointers. It is included ahead
 * of every source file, and its guard keeps the original out.
 */
#ifndef LOX_HEAP_H
#define LOX_HEAP_H

#include <errno.h>
#include <stdio.h>

#define GC_THREADS
#include <gc/gc.h>
#include <gc/gc_inline.h>
#include <gc/gc_mark.h>

/* Only the macros that describe layouts; nothing in it calls kgc. */
#include <kgc/type.h>

#define BDW_SHARED	__attribute__((weak))

struct kgc_config {
	struct kgc_tagging tagging;
};

struct kgc_stack {
	void *start;
	void *end;
};

/* Static data is a root, which keeps the objects on these lists from being swept. */
BDW_SHARED void *bdw_free_lists[GC_TINY_FREELISTS];
BDW_SHARED struct kgc_stack *bdw_stack;
BDW_SHARED GC_push_other_roots_proc bdw_push_thread_stacks;

static inline void bdw_push_roots(void)
{
	if (bdw_stack)
		GC_push_all(bdw_stack->start, bdw_stack->end);
	bdw_push_thread_stacks();
}

static inline int kgc_init(const struct kgc_config *config)
{
	GC_set_all_interior_pointers(0);
	GC_INIT();
	GC_set_warn_proc(GC_ignore_warn_proc);
	for (int tag = 1; tag < 8; tag++)
		if (config->tagging.low_tags >> tag & 1)
			GC_register_displacement(tag);
	bdw_push_thread_stacks = GC_get_push_other_roots();
	GC_set_push_other_roots(bdw_push_roots);
	GC_start_mark_threads();
	return 0;
}

static __always_inline void *bdw_allocate_traced(size_t bytes)
{
	size_t granules = (bytes + GC_GRANULE_BYTES - 1) / GC_GRANULE_BYTES;
	void *object;

	if (!granules || granules >= GC_TINY_FREELISTS)
		return GC_malloc(bytes);
	object = bdw_free_lists[granules];
	if (__builtin_expect(!object, 0))
		object = GC_malloc_many(granules * GC_GRANULE_BYTES);
	if (object) {
		bdw_free_lists[granules] = GC_NEXT(object);
		__builtin_prefetch(GC_NEXT(object), 1);
		GC_NEXT(object) = NULL;
	}
	return object;
}

/* The compiler folds this for a constant type. */
static __always_inline bool bdw_is_traced(const struct kgc_type *type)
{
	bool traced = false;

#pragma GCC unroll 8
	for (uint32_t i = 0; i < type->nr_runs; i++)
		traced |= type->runs[i].count && type->runs[i].kind != KGC_SLOT_WEAK;
	return traced;
}

static __always_inline void *bdw_allocate(size_t bytes, bool traced)
{
	void *object = traced ? bdw_allocate_traced(bytes) : GC_malloc_atomic(bytes);

	if (!object)
		errno = ENOMEM;
	else if (!traced)
		__builtin_memset(object, 0, bytes);
	return object;
}

static __always_inline void *kgc_new_flex(const struct kgc_type *type, size_t count)
{
	return bdw_allocate(type->fixed_bytes + count * type->element_bytes, bdw_is_traced(type));
}

static __always_inline void *kgc_new(const struct kgc_type *type)
{
	return kgc_new_flex(type, 0);
}

static __always_inline void *bdw_make(const struct kgc_type *type, const void *fields)
{
	void *object = kgc_new(type);

	return object ? __builtin_memcpy(object, fields, type->fixed_bytes) : NULL;
}

#define KGC_MAKE(name, ...)	bdw_make(&(name), &(KGC__STRUCT_OF(name)) { __VA_ARGS__ })

static __always_inline KGC_VALUE *kgc_new_values(size_t count)
{
	return bdw_allocate(count * sizeof(KGC_VALUE), true);
}

/* A slot is a plain word. */
static __always_inline uint64_t *bdw_word(const void *slot)
{
	return (uint64_t *)slot;
}

#define kgc_load(slot)			((slot)->kgc__target)
#define kgc_store(slot, object)		kgc_store_value((KGC_VALUE *)(slot), (uintptr_t)(object))

static __always_inline uint64_t kgc_load_value(const KGC_VALUE *slot)
{
	return *bdw_word(slot);
}

static __always_inline void kgc_store_value(KGC_VALUE *slot, uint64_t value)
{
	*bdw_word(slot) = value;
}

static inline void kgc_copy_values(KGC_VALUE *to, const KGC_VALUE *from, size_t count)
{
	if (count)
		__builtin_memmove(to, from, count * sizeof(*to));
}

/*
 * A weak slot is a disappearing link in an object that is not traced. The one
 * thread that reads it is also the one that collects, so a load needs no lock.
 */
static inline void bdw_store_weak(void *slot, void *object)
{
	*bdw_word(slot) = (uintptr_t)object;
	if (GC_general_register_disappearing_link(slot, object) == GC_NO_MEMORY)
		GC_abort_on_oom();
}

#define kgc_load_weak(slot)		kgc_load(slot)
#define kgc_weak_is_null(slot)		(!kgc_load(slot))
#define kgc_store_weak(slot, object)	bdw_store_weak(slot, object)

static __always_inline void kgc_stack_set_used(struct kgc_stack *stack, void *start, void *end)
{
	stack->start = start;
	stack->end = end;
}

static inline int kgc_stack_register_values(struct kgc_stack *stack, void *start, size_t bytes)
{
	kgc_stack_set_used(stack, start, (char *)start + bytes);
	return 0;
}

/* The first is the script's. */
static inline int kgc_stack_enter(struct kgc_stack *stack)
{
	if (!bdw_stack)
		bdw_stack = stack;
	return 0;
}

static inline int kgc_stack_unregister(struct kgc_stack *stack)
{
	if (bdw_stack == stack)
		bdw_stack = NULL;
	return 0;
}

/* A coroutine's stack is an ordinary object here, so it needs no owner and no finalization. */
#define heap_allocate_outside(bytes)		bdw_allocate(bytes, true)
#define heap_free_outside(memory, bytes)	((void)(memory), (void)(bytes))
#define kgc_stack_leave(stack)			((void)(stack), 0)
#define kgc_stack_set_owner(stack, object)	((void)(stack), (void)(object), 0)
#define kgc_stack_move(stack, start, bytes)	kgc_stack_register_values(stack, start, bytes)
#define kgc_queue_create(eventfd)		((void)(eventfd), 1)
#define kgc_queue_watch(queue, object)		((void)(queue), (void)(object), 0)
#define kgc_queue_cancel(queue, object)		((void)(queue), (void)(object), 0)
#define kgc_queue_take(queue, objects, most)	((void)(queue), (void)(objects), (void)(most), 0)

static inline void heap_print_stats(FILE *out)
{
	fprintf(out, "%lu full cycles, a heap of %zu bytes\n", (unsigned long)GC_get_gc_no(),
		GC_get_heap_size());
}

#endif /* LOX_HEAP_H */
