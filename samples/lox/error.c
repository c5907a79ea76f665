// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#include "coroutine.h"
#include "error.h"

#define MAX_TRACE_LINES	20

static void print_frame(const struct value *frame, const struct instruction *pc)
{
	const struct function *function = frame_closure(frame)->function;

	fprintf(stderr, "[line %d] in ", function->lines[pc - function->code]);
	if (function->name.length)
		fprintf(stderr, "%.*s()\n", function->name.length, function->name.start);
	else
		fputs("script\n", stderr);
}

/* The frame at the bottom of a coroutine has no source, so its resumer takes its place. */
static void print_trace(const struct vm *vm)
{
	struct coroutine *coroutine = vm->running;
	const struct instruction *pc = vm->pc;
	const struct value *frame = vm->frame;
	long depth = 0;

	for (;;) {
		for (; frame_call(frame); depth++) {
			if (depth < MAX_TRACE_LINES)
				print_frame(frame, pc);
			pc = frame_call(frame);
			frame -= pc->b;
		}
		coroutine = kgc_load(&coroutine->resumer);
		if (!coroutine)
			break;
		frame = coroutine->frame;
		pc = coroutine->pc;
	}
	if (depth > MAX_TRACE_LINES)
		fprintf(stderr, "[%ld more calls]\n", depth - MAX_TRACE_LINES);
	print_frame(frame, pc);
}

void runtime_error(const struct vm *vm, const char *format, ...)
{
	va_list arguments;

	fflush(stdout);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	if (vm && vm->frame)
		print_trace(vm);
	exit(EX_SOFTWARE);
}

void allocation_failed(const struct vm *vm)
{
	if (errno == ENOMEM)
		runtime_error(vm, "Out of memory.");
	runtime_error(vm, "Cannot allocate: %s.", strerror(errno));
}

int check(const struct vm *vm, int result)
{
	if (result < 0) {
		errno = -result;
		allocation_failed(vm);
	}
	return result;
}

void *resize_array(void *array, size_t count, size_t element_bytes)
{
	return checked(NULL, reallocarray(array, count, element_bytes));
}
