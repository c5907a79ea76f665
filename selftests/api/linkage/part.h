/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A part of a program that has its own copy of everything in <kgc.h>. It is
 * built as a second translation unit, and as shared objects.
 */
#ifndef SELFTESTS_PART_H
#define SELFTESTS_PART_H

#include "lib/list.h"

struct part {
	int (*init)(size_t max_bytes);
	int (*collect)(void);
	/* Returns a node in front of @next, with nothing else set. */
	struct node *(*prepend)(struct node *next);
	struct node *(*next)(struct node *node);
	void *(*clone)(const void *object);
};

extern const struct part kgc_test_part;

#endif /* SELFTESTS_PART_H */
