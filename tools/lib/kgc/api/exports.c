// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The functions of <kgc.h> as symbols, for other languages and for generated code. To
 * add one, add its line below; selftests/host/library_test.sh notices if that is missing.
 */
#include <kgc.h>

/* The header's function has the name within this file, so the Makefile renames the alias. */
#define EXPORT(name) \
	__attribute__((alias(#name), visibility("default"))) extern __typeof__(name) export_##name

/* In the header these are macros, which check types. Here a slot is an untyped address. */
struct strong {
	KGC_REF(void) slot;
};

struct weak {
	KGC_WEAK(void) slot;
};

struct root {
	KGC_ROOT(void) root;
};

static void *(kgc_load)(struct strong *at)
{
	return kgc_load(&at->slot);
}

static void (kgc_store)(struct strong *at, void *object)
{
	kgc_store(&at->slot, object);
}

static bool (kgc_cas)(struct strong *at, void *expected, void *desired)
{
	return kgc_cas(&at->slot, expected, desired);
}

static void *(kgc_exchange)(struct strong *at, void *object)
{
	return kgc_exchange(&at->slot, object);
}

static void (kgc_copy_refs)(struct strong *to, struct strong *from, size_t count)
{
	kgc_copy_refs(&to->slot, &from->slot, count);
}

static void *(kgc_load_weak)(struct weak *at)
{
	return kgc_load_weak(&at->slot);
}

static bool (kgc_weak_is_null)(struct weak *at)
{
	return kgc_weak_is_null(&at->slot);
}

static void (kgc_store_weak)(struct weak *at, void *object)
{
	kgc_store_weak(&at->slot, object);
}

static int (kgc_root_set)(struct root *at, void *object)
{
	return kgc_root_set(&at->root, object);
}

static void *(kgc_root_get)(struct root *at)
{
	return kgc_root_get(&at->root);
}

static void (kgc_root_clear)(struct root *at)
{
	kgc_root_clear(&at->root);
}

EXPORT(kgc_attach);
EXPORT(kgc_cas);
EXPORT(kgc_cas_value);
EXPORT(kgc_clone);
EXPORT(kgc_collect);
EXPORT(kgc_collect_minor);
EXPORT(kgc_copy);
EXPORT(kgc_copy_refs);
EXPORT(kgc_copy_values);
EXPORT(kgc_current_block);
EXPORT(kgc_ephemeron_get);
EXPORT(kgc_ephemeron_key);
EXPORT(kgc_ephemeron_set);
EXPORT(kgc_exchange);
EXPORT(kgc_exchange_value);
EXPORT(kgc_external);
EXPORT(kgc_finalize);
EXPORT(kgc_finalizer_fd);
EXPORT(kgc_hash);
EXPORT(kgc_heap_root);
EXPORT(kgc_init);
EXPORT(kgc_keep_alive);
EXPORT(kgc_load);
EXPORT(kgc_load_pinned);
EXPORT(kgc_load_value);
EXPORT(kgc_load_weak);
EXPORT(kgc_new);
EXPORT(kgc_new_aligned_bytes);
EXPORT(kgc_new_bytes);
EXPORT(kgc_new_ephemeron);
EXPORT(kgc_new_flex);
EXPORT(kgc_new_immobile_bytes);
EXPORT(kgc_new_pinned);
EXPORT(kgc_new_refs);
EXPORT(kgc_new_value_ephemeron);
EXPORT(kgc_new_values);
EXPORT(kgc_new_weak_refs);
EXPORT(kgc_next_finalized);
EXPORT(kgc_pin);
EXPORT(kgc_poll);
EXPORT(kgc_queue_cancel);
EXPORT(kgc_queue_create);
EXPORT(kgc_queue_destroy);
EXPORT(kgc_queue_take);
EXPORT(kgc_queue_watch);
EXPORT(kgc_resize);
EXPORT(kgc_root_clear);
EXPORT(kgc_root_clear_value);
EXPORT(kgc_root_get);
EXPORT(kgc_root_get_value);
EXPORT(kgc_root_set);
EXPORT(kgc_root_set_value);
EXPORT(kgc_set_soft_limit);
EXPORT(kgc_size);
EXPORT(kgc_snapshot);
EXPORT(kgc_stack_enter);
EXPORT(kgc_stack_leave);
EXPORT(kgc_stack_move);
EXPORT(kgc_stack_register);
EXPORT(kgc_stack_register_values);
EXPORT(kgc_stack_set_owner);
EXPORT(kgc_stack_set_used);
EXPORT(kgc_stack_unregister);
EXPORT(kgc_stats);
EXPORT(kgc_store);
EXPORT(kgc_store_value);
EXPORT(kgc_store_weak);
EXPORT(kgc_trim);
EXPORT(kgc_unpin);
EXPORT(kgc_use_signal);
EXPORT(kgc_value_ephemeron_get);
EXPORT(kgc_value_ephemeron_key);
EXPORT(kgc_value_ephemeron_set);
EXPORT(kgc_walk);
EXPORT(kgc_weak_is_null);
