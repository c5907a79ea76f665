/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Seeing objects die. A stale word on a stack may keep any one of them, so tests
 * watch many, and allow a few to stay.
 */
#ifndef SELFTESTS_WATCH_H
#define SELFTESTS_WATCH_H

#include "list.h"

#define WATCHED		200
#define STRAYS		8

struct watch {
	KGC_WEAK(struct node) at[WATCHED];
};

struct watch *new_watch(void);

/* Fills the watch with new nodes, numbered from 0. Only the array keeps them. */
struct nodes *watch_new_nodes(struct watch *watch);

/* Counts the nodes that are still there, each of which must be intact. */
size_t count_watched(struct watch *watch);

/* Empties every slot. */
void drop_nodes(struct nodes *nodes);

#endif /* SELFTESTS_WATCH_H */
