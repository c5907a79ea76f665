/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The commonest paths from the roots to the objects of one type.
 *
 * Each object has one path: the shortest from the most lasting kind of root that leads to it.
 * Paths with the same root, fields and types are one. A path that comes back to a type on it
 * goes on from that earlier step, so a list or a tree of any size is one path.
 *
 * The retained bytes of a type are those that would die with its objects. Each counts for the
 * path of the last such object on its own path, so those of the paths add up to the type's.
 */
#ifndef SNAPSHOT_WHY_H
#define SNAPSHOT_WHY_H

#include <kgc/graph.h>

/*
 * Prints JSON. @type may leave out "struct ". Returns 0, -ENOENT if the heap has no such type,
 * or -ENOMEM.
 */
int why_print(const struct kgc__graph *graph, const char *type);

#endif /* SNAPSHOT_WHY_H */
