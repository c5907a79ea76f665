// SPDX-License-Identifier: MIT
/*
 * The print statement.
 */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "class.h"
#include "coroutine.h"

#define MAX_PLAIN_INTEGER	1e21

/* With as few digits as read back the same. */
static void print_number(double number)
{
	char digits[32];

	if (isnan(number)) {
		fputs("nan", stdout);
		return;
	}
	if (number == trunc(number) && fabs(number) < MAX_PLAIN_INTEGER) {
		printf("%.0f", number);
		return;
	}
	for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
		snprintf(digits, sizeof(digits), "%.*g", precision, number);
		if (strtod(digits, NULL) == number)
			break;
	}
	fputs(digits, stdout);
}

static void print_string(const struct string *string)
{
	fwrite(string->bytes, 1, string->length, stdout);
}

static void print_closure(const struct closure *closure)
{
	printf("<fn %.*s>", closure->function->name.length, closure->function->name.start);
}

static void print_bound_method(const struct bound_method *bound)
{
	print_closure(as_object(load_value(&bound->method), TAG_CLOSURE));
}

static void print_class(struct class *class)
{
	print_string(kgc_load(&class->name));
}

static void print_instance(struct instance *instance)
{
	print_class(kgc_load(&kgc_load(&instance->shape)->class));
	fputs(" instance", stdout);
}

void print_value(struct value value)
{
	if (is_number(value))
		print_number(as_number(value));
	else if (has_tag(value, TAG_STRING))
		print_string(as_object(value, TAG_STRING));
	else if (has_tag(value, TAG_INSTANCE))
		print_instance(as_object(value, TAG_INSTANCE));
	else if (has_tag(value, TAG_CLASS))
		print_class(as_object(value, TAG_CLASS));
	else if (has_tag(value, TAG_CLOSURE))
		print_closure(as_object(value, TAG_CLOSURE));
	else if (has_tag(value, TAG_BOUND_METHOD))
		print_bound_method(as_object(value, TAG_BOUND_METHOD));
	else if (is_coroutine(value))
		fputs("<coroutine>", stdout);
	else if (has_tag(value, TAG_NATIVE))
		fputs("<native fn>", stdout);
	else if (value.bits == NIL.bits)
		fputs("nil", stdout);
	else
		fputs(is_truthy(value) ? "true" : "false", stdout);
	putchar('\n');
}
