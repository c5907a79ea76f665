// SPDX-License-Identifier: MIT
/*
 * The functions that every script starts with.
 */
#include <time.h>

#include "object.h"

static struct value native_clock(const struct value *arguments)
{
	struct timespec now;

	(void)arguments;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return number_value(now.tv_sec + now.tv_nsec / 1e9);
}

static void define_native(struct vm *vm, struct text name, struct native model)
{
	struct native *native = checked(vm, kgc_new(&native_type));
	int index = constant_index(vm, name);

	*native = model;
	store_value(&vm->globals[index], object_value(native, TAG_NATIVE));
}

void define_natives(struct vm *vm)
{
	define_native(vm, TEXT("clock"), (struct native){ .call = native_clock, .arity = 0 });
}
