// SPDX-License-Identifier: GPL-2.0
#include "part.h"

#ifdef OWN_THREAD_LOCALS
/* More than any loader has to spare beside the program's thread-locals. */
__thread char kgc_test_buffer[64 * KIB];
#endif

static int init(size_t max_bytes)
{
	const struct kgc_config config = { .max_bytes = max_bytes };

	return kgc_init(&config);
}

static struct node *prepend(struct node *next)
{
	struct node *node = kgc_new(&node_type);

	if (node)
		kgc_store(&node->next, next);
	return node;
}

static struct node *next(struct node *node)
{
	return kgc_load(&node->next);
}

const struct part kgc_test_part = { init, kgc_collect, prepend, next, kgc_clone };
