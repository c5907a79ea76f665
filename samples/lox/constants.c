// SPDX-License-Identifier: MIT
/*
 * The strings that the source mentions, and the globals that they may name.
 */
#include "object.h"
#include "table.h"

int constant_index(struct vm *vm, struct text text)
{
	struct string *string = intern(vm, text);
	struct value known = table_get(vm->names, string);
	int index = vm->nr_constants;

	if (!is_absent(known))
		return as_number(known);
	vm->constants = make_room(vm, vm->constants, index);
	vm->globals = make_room(vm, vm->globals, index);
	store_value(&vm->constants[index], object_value(string, TAG_STRING));
	vm->names = table_set(vm, vm->names, string, number_value(index));
	return vm->nr_constants++;
}
