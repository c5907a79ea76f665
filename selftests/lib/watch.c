// SPDX-License-Identifier: GPL-2.0
#include "watch.h"

struct watch *new_watch(void)
{
	struct watch *watch = kgc_new_weak_refs(WATCHED);

	CHECK(watch);
	return watch;
}

struct nodes *watch_new_nodes(struct watch *watch)
{
	struct nodes *nodes = new_nodes(WATCHED);

	for (size_t i = 0; i < WATCHED; i++) {
		struct node *node = new_node(i);

		kgc_store(&nodes->at[i], node);
		kgc_store_weak(&watch->at[i], node);
	}
	return nodes;
}

size_t count_watched(struct watch *watch)
{
	size_t count = 0;

	for (size_t i = 0; i < WATCHED; i++) {
		struct node *node = kgc_load_weak(&watch->at[i]);

		CHECK(!node || node_intact(node, i));
		count += !!node;
	}
	return count;
}

void drop_nodes(struct nodes *nodes)
{
	for (size_t i = 0; i < nodes->length; i++)
		kgc_store(&nodes->at[i], NULL);
	scrub_stack();
}
