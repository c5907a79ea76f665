/* SPDX-License-Identifier: MIT */
/*
 * Strings. No two live ones are equal, so they are compared by address.
 */
#ifndef LOX_INTERN_H
#define LOX_INTERN_H

#include "vm.h"

struct string {
	uint32_t length;
	uint32_t hash;
	char bytes[];		/* and a NUL */
};

struct string *intern(struct vm *vm, struct text text);
struct string *concatenate(struct vm *vm, const struct string *left, const struct string *right);

#endif /* LOX_INTERN_H */
