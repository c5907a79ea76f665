// SPDX-License-Identifier: MIT
/*
 * The functions that every script starts with.
 */
#include <time.h>

#include "coroutine.h"

static struct value native_clock(struct vm *vm, const struct value *frame)
{
	struct timespec now;

	(void)vm;
	(void)frame;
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
	define_native(vm, TEXT("coroutine"), (struct native){ .call = new_coroutine, .arity = 1 });
	define_native(vm, TEXT("yield"), (struct native){ .call = suspend, .arity = 1 });
	define_native(vm, TEXT("isDone"), (struct native){ .call = is_done, .arity = 1 });
}
