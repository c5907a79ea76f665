/* SPDX-License-Identifier: MIT */
/*
 * A map from strings to values, which only grows. NULL is an empty one.
 */
#ifndef LOX_TABLE_H
#define LOX_TABLE_H

#include "intern.h"

struct table;

/* Returns ABSENT if there is no such key. */
struct value table_get(struct table *table, const struct string *key);

/* These return the table to use from then on. */
struct table *table_set(struct vm *vm, struct table *table, struct string *key, struct value value);
struct table *table_add_all(struct vm *vm, struct table *table, struct table *from);

#endif /* LOX_TABLE_H */
