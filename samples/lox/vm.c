// SPDX-License-Identifier: MIT
/*
 * The interpreter's loop. Registers lie on a stack that the collector scans as
 * it does the C stack, so an instruction reads and writes them with no barrier.
 */
#include <stdlib.h>

#include "class.h"
#include "coroutine.h"

/* The loop's state, apart from &struct vm so that it can stay in machine registers. */
struct cursor {
	struct vm *vm;
	const struct instruction *pc;
	struct value *r;
	struct cache *caches;
};

/* Wraps the vm in each call that can fail, so that the error has its line. */
static struct vm *here(const struct cursor *at)
{
	at->vm->frame = at->r;
	at->vm->pc = at->pc;
	return at->vm;
}

/* Comes after each call that may have switched coroutines. */
static void follow_switch(struct cursor *at)
{
	at->r = at->vm->frame;
	at->pc = at->vm->pc;
}

static struct string *name_at(const struct cursor *at, int index)
{
	return as_object(load_value(&at->vm->constants[index]), TAG_STRING);
}

static struct value defined_global(const struct cursor *at, int name)
{
	struct value value = load_value(&at->vm->globals[name]);

	if (unlikely(is_absent(value)))
		runtime_error(here(at), "Undefined variable '%s'.", name_at(at, name)->bytes);
	return value;
}

static double operand(const struct cursor *at, int index)
{
	if (unlikely(!is_number(at->r[index])))
		runtime_error(here(at), "Operands must be numbers.");
	return as_number(at->r[index]);
}

static struct value negate(const struct cursor *at, struct value value)
{
	if (unlikely(!is_number(value)))
		runtime_error(here(at), "Operand must be a number.");
	return number_value(-as_number(value));
}

static struct value add_strings(struct vm *vm, struct value left, struct value right)
{
	if (!has_tag(left, TAG_STRING) || !has_tag(right, TAG_STRING))
		runtime_error(vm, "Operands must be two numbers or two strings.");
	return object_value(concatenate(vm, as_object(left, TAG_STRING),
					as_object(right, TAG_STRING)), TAG_STRING);
}

static struct value add(const struct cursor *at, struct value left, struct value right)
{
	if (likely(is_number(left) && is_number(right)))
		return number_value(as_number(left) + as_number(right));
	return add_strings(here(at), left, right);
}

static struct value add_number(const struct cursor *at, struct value left, double right)
{
	if (likely(is_number(left)))
		return number_value(as_number(left) + right);
	return add_strings(here(at), left, number_value(right));
}

static void set_result(struct cursor *at, struct value value)
{
	at->r[at->pc->a] = value;
	at->pc++;
}

static void branch(struct cursor *at, bool outcome)
{
	/* The hint keeps this a branch, which is predicted, and not a conditional move. */
	if (likely(outcome == at->pc->sense))
		at->pc += at->pc->b;
	else
		at->pc++;
}

static struct value cached_property(const struct cursor *at)
{
	struct cache *cache = &at->caches[at->pc->d];
	struct value object = at->r[at->pc->b];

	if (cache_hits(cache, object))
		return load_value(field_slot(object, cache->place));
	return get_property(here(at), object, name_at(at, at->pc->c), cache);
}

static void set_cached_field(struct cursor *at)
{
	struct cache *cache = &at->caches[at->pc->d];
	struct value object = at->r[at->pc->b];

	if (cache_hits(cache, object))
		store_cached_field(cache, object, at->r[at->pc->a]);
	else
		set_field(here(at), object, name_at(at, at->pc->c), cache, at->r[at->pc->a]);
	at->pc++;
}

static void get_cached_method(struct cursor *at)
{
	struct cache *cache = &at->caches[at->pc->d];
	struct value *frame = &at->r[at->pc->a];
	struct value object = at->r[at->pc->b];

	if (cache_hits(cache, object)) {
		frame[FRAME_CALLEE] = load_value(&cache->method);
		frame[FRAME_THIS] = object;
	} else {
		get_method(here(at), object, name_at(at, at->pc->c), cache, frame);
	}
	at->pc++;
}

static void check_arity(const struct cursor *at, int arity)
{
	if (unlikely(at->pc->c != arity))
		runtime_error(here(at), "Expected %d arguments but got %d.", arity, at->pc->c);
}

/* Only narrows the scan, so that what returned calls have left behind can die. */
static void switch_frame(struct cursor *at, struct value *frame, int nr_registers)
{
	kgc_stack_set_used(&at->vm->stack->range, at->vm->stack->start, frame + nr_registers);
	at->r = frame;
}

static void call_closure(struct cursor *at, struct value *frame)
{
	const struct function *function = frame_closure(frame)->function;

	check_arity(at, function->arity);
	if (unlikely(function->nr_registers > at->vm->stack->end - frame))
		frame = grow_stack(here(at), frame, function->nr_registers);
	frame[FRAME_CALL].bits = (uintptr_t)at->pc;
	switch_frame(at, frame, function->nr_registers);
	at->pc = function->code;
}

/* Puts a closure in the callee's place, or makes the whole call and returns false. */
static bool resolve_callee(struct cursor *at, struct value *frame)
{
	struct value callee = frame[FRAME_CALLEE];

	if (has_tag(callee, TAG_CLASS)) {
		struct class *class = as_object(callee, TAG_CLASS);

		frame[FRAME_THIS] = new_instance(here(at), class);
		frame[FRAME_CALLEE] = load_value(&class->initializer);
		if (!is_absent(frame[FRAME_CALLEE]))
			return true;
		check_arity(at, 0);
		set_result(at, frame[FRAME_THIS]);
		return false;
	}
	if (has_tag(callee, TAG_BOUND_METHOD)) {
		struct bound_method *bound = as_object(callee, TAG_BOUND_METHOD);

		frame[FRAME_THIS] = load_value(&bound->receiver);
		frame[FRAME_CALLEE] = load_value(&bound->method);
		return true;
	}
	if (has_tag(callee, TAG_NATIVE)) {
		struct native *native = as_object(callee, TAG_NATIVE);
		struct value result;

		check_arity(at, native->arity);
		result = native->call(here(at), frame);
		follow_switch(at);
		set_result(at, result);
		return false;
	}
	runtime_error(here(at), "Can only call functions and classes.");
}

static void call(struct cursor *at)
{
	struct value *frame = &at->r[at->pc->b];

	if (likely(has_tag(frame[FRAME_CALLEE], TAG_CLOSURE)) || resolve_callee(at, frame))
		call_closure(at, frame);
}

static void return_to(struct cursor *at, const struct instruction *call)
{
	struct value result = at->r[at->pc->a];

	switch_frame(at, at->r - call->b, call->d);
	at->pc = call;
	set_result(at, result);
}

static void return_to_resumer(struct cursor *at)
{
	struct value result = at->r[at->pc->a];

	finish_coroutine(here(at));
	follow_switch(at);
	set_result(at, result);
}

/*
 * A jump at the end of each instruction's code predicts better than one switch.
 * Everything above is inlined, or the cursor would have to be in memory.
 */
__attribute__((flatten))
static void execute(struct vm *vm, struct value *frame)
{
	static const void *const code_for[] = {
		[OP_MOVE] = &&op_move,
		[OP_IMMEDIATE] = &&op_immediate,
		[OP_CONSTANT] = &&op_constant,
		[OP_GET_GLOBAL] = &&op_get_global,
		[OP_SET_GLOBAL] = &&op_set_global,
		[OP_DEFINE_GLOBAL] = &&op_define_global,
		[OP_GET_CAPTURE] = &&op_get_capture,
		[OP_NEW_BOX] = &&op_new_box,
		[OP_GET_BOX] = &&op_get_box,
		[OP_SET_BOX] = &&op_set_box,
		[OP_GET_PROPERTY] = &&op_get_property,
		[OP_SET_FIELD] = &&op_set_field,
		[OP_GET_METHOD] = &&op_get_method,
		[OP_GET_SUPER] = &&op_get_super,
		[OP_BIND] = &&op_bind,
		[OP_NEGATE] = &&op_negate,
		[OP_ADD] = &&op_add,
		[OP_SUBTRACT] = &&op_subtract,
		[OP_MULTIPLY] = &&op_multiply,
		[OP_DIVIDE] = &&op_divide,
		[OP_ADD_NUMBER] = &&op_add_number,
		[OP_SUBTRACT_NUMBER] = &&op_subtract_number,
		[OP_MULTIPLY_NUMBER] = &&op_multiply_number,
		[OP_DIVIDE_NUMBER] = &&op_divide_number,
		[OP_JUMP] = &&op_jump,
		[OP_IF_TRUTHY] = &&op_if_truthy,
		[OP_IF_EQUAL] = &&op_if_equal,
		[OP_IF_LESS] = &&op_if_less,
		[OP_IF_AT_MOST] = &&op_if_at_most,
		[OP_IF_EQUAL_IMMEDIATE] = &&op_if_equal_immediate,
		[OP_IF_LESS_NUMBER] = &&op_if_less_number,
		[OP_IF_AT_MOST_NUMBER] = &&op_if_at_most_number,
		[OP_IF_GREATER_NUMBER] = &&op_if_greater_number,
		[OP_IF_AT_LEAST_NUMBER] = &&op_if_at_least_number,
		[OP_CALL] = &&op_call,
		[OP_RETURN] = &&op_return,
		[OP_CLOSURE] = &&op_closure,
		[OP_CLASS] = &&op_class,
		[OP_INHERIT] = &&op_inherit,
		[OP_METHOD] = &&op_method,
		[OP_PRINT] = &&op_print,
	};
	struct cursor at = {
		.vm = vm,
		.pc = frame_closure(frame)->function->code,
		.r = frame,
		.caches = new_caches(vm, vm->nr_caches),
	};

	for (;;) {
		const struct instruction *pc = at.pc;
		struct value *r = at.r;

		goto *code_for[pc->op];
op_move:
		set_result(&at, r[pc->b]);
		continue;
op_immediate:
		set_result(&at, pc->immediate);
		continue;
op_constant:
		set_result(&at, load_value(&vm->constants[pc->b]));
		continue;
op_get_global:
		set_result(&at, defined_global(&at, pc->b));
		continue;
op_set_global:
		defined_global(&at, pc->b);
op_define_global:
		store_value(&vm->globals[pc->b], r[pc->a]);
		at.pc++;
		continue;
op_get_capture:
		set_result(&at, load_value(&frame_closure(r)->captures[pc->b]));
		continue;
op_new_box:
		set_result(&at, new_box(here(&at), r[pc->a]));
		continue;
op_get_box:
		set_result(&at, load_value(box_slot(r[pc->b])));
		continue;
op_set_box:
		store_value(box_slot(r[pc->b]), r[pc->a]);
		at.pc++;
		continue;
op_get_property:
		set_result(&at, cached_property(&at));
		continue;
op_set_field:
		set_cached_field(&at);
		continue;
op_get_method:
		get_cached_method(&at);
		continue;
op_get_super:
		r[pc->a + FRAME_CALLEE] = find_method(here(&at), as_object(r[pc->b], TAG_CLASS),
						      name_at(&at, pc->c));
		at.pc++;
		continue;
op_bind:
		set_result(&at, new_bound_method(here(&at), r[pc->b + FRAME_CALLEE],
						 r[pc->b + FRAME_THIS]));
		continue;
op_negate:
		set_result(&at, negate(&at, r[pc->b]));
		continue;
op_add:
		set_result(&at, add(&at, r[pc->b], r[pc->c]));
		continue;
op_subtract:
		set_result(&at, number_value(operand(&at, pc->b) - operand(&at, pc->c)));
		continue;
op_multiply:
		set_result(&at, number_value(operand(&at, pc->b) * operand(&at, pc->c)));
		continue;
op_divide:
		set_result(&at, number_value(operand(&at, pc->b) / operand(&at, pc->c)));
		continue;
op_add_number:
		set_result(&at, add_number(&at, r[pc->b], pc->number));
		continue;
op_subtract_number:
		set_result(&at, number_value(operand(&at, pc->b) - pc->number));
		continue;
op_multiply_number:
		set_result(&at, number_value(operand(&at, pc->b) * pc->number));
		continue;
op_divide_number:
		set_result(&at, number_value(operand(&at, pc->b) / pc->number));
		continue;
op_jump:
		at.pc += pc->b;
		continue;
op_if_truthy:
		branch(&at, is_truthy(r[pc->a]));
		continue;
op_if_equal:
		branch(&at, values_equal(r[pc->a], r[pc->c]));
		continue;
op_if_less:
		branch(&at, operand(&at, pc->a) < operand(&at, pc->c));
		continue;
op_if_at_most:
		branch(&at, operand(&at, pc->a) <= operand(&at, pc->c));
		continue;
op_if_equal_immediate:
		branch(&at, values_equal(r[pc->a], pc->immediate));
		continue;
op_if_less_number:
		branch(&at, operand(&at, pc->a) < pc->number);
		continue;
op_if_at_most_number:
		branch(&at, operand(&at, pc->a) <= pc->number);
		continue;
op_if_greater_number:
		branch(&at, operand(&at, pc->a) > pc->number);
		continue;
op_if_at_least_number:
		branch(&at, operand(&at, pc->a) >= pc->number);
		continue;
op_call:
		call(&at);
		continue;
op_return:
		if (likely(frame_call(r)))
			return_to(&at, frame_call(r));
		else if (vm->running->depth)
			return_to_resumer(&at);
		else
			return;
		continue;
op_closure:
		set_result(&at, new_closure(here(&at), pc->function, &r[pc->b]));
		continue;
op_class:
		set_result(&at, new_class(here(&at), name_at(&at, pc->b)));
		continue;
op_inherit:
		inherit(here(&at), as_object(r[pc->a], TAG_CLASS), r[pc->b]);
		at.pc++;
		continue;
op_method:
		add_method(here(&at), as_object(r[pc->a], TAG_CLASS), name_at(&at, pc->c),
			   r[pc->b]);
		at.pc++;
		continue;
op_print:
		print_value(r[pc->a]);
		at.pc++;
	}
}

/* The script's stack has its full size from the start, and no owner. */
void run(struct vm *vm, const struct function *script)
{
	struct value *values = checked(vm, calloc(MAX_STACK_VALUES, sizeof(*values)));
	struct stack stack = { .start = values, .end = values + MAX_STACK_VALUES };

	check(vm, kgc_stack_register_values(&stack.range, values,
					    MAX_STACK_VALUES * sizeof(*values)));
	check(vm, kgc_stack_enter(&stack.range));
	kgc_stack_set_used(&stack.range, values, values + script->nr_registers);
	start_coroutines(vm, &stack);

	values[FRAME_CALLEE] = new_closure(vm, script, NULL);
	execute(vm, values);

	vm->frame = NULL;
	vm->stack = NULL;
	kgc_stack_unregister(&stack.range);
	free(values);
}
