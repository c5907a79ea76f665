/* SPDX-License-Identifier: MIT */
/*
 * Runtime errors. Lox cannot catch them, so each ends the process.
 */
#ifndef LOX_ERROR_H
#define LOX_ERROR_H

#include <stddef.h>

struct vm;

/* Prints the message and the calls in progress, if @vm is not NULL and has any. */
__attribute__((cold, noreturn, format(printf, 2, 3)))
void runtime_error(const struct vm *vm, const char *format, ...);

__attribute__((cold, noreturn))
void allocation_failed(const struct vm *vm);

/* Wraps every allocation from the heap. */
static inline void *checked(const struct vm *vm, void *object)
{
	if (!object)
		allocation_failed(vm);
	return object;
}

/* Wraps every call that returns a negative errno. */
int check(const struct vm *vm, int result);

/* realloc() that does not return NULL. */
void *resize_array(void *array, size_t count, size_t element_bytes);

#endif /* LOX_ERROR_H */
