// SPDX-License-Identifier: GPL-2.0
/*
 * The header's fast paths, each alone in a function, for barriers.py to disassemble.
 */
#include <kgc.h>

struct node {
	KGC_REF(struct node) next;
};

struct watcher {
	KGC_WEAK(struct node) target;
};

KGC_DEFINE_TYPE(node_type, struct node, next);

struct node *probe_load(struct node *node)
{
	return kgc_load(&node->next);
}

struct node *probe_load_weak(struct watcher *watcher)
{
	return kgc_load_weak(&watcher->target);
}

uint64_t probe_load_value(KGC_VALUE *slot)
{
	return kgc_load_value(slot);
}

void probe_store(struct node *node, struct node *next)
{
	kgc_store(&node->next, next);
}

void probe_store_value(KGC_VALUE *slot, uint64_t value)
{
	kgc_store_value(slot, value);
}

struct node *probe_new(void)
{
	return kgc_new(&node_type);
}

struct node *probe_make(struct node *next)
{
	return KGC_MAKE(node_type, .next = { next });
}
