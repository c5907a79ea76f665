// SPDX-License-Identifier: MIT
/*
 * A coroutine owns its stack, so the two die together even if the stack refers to the
 * coroutine. The thread stays in the stacks of the running coroutine and of its resumers.
 */
#include "coroutine.h"

#define FIRST_STACK_VALUES	32
#define MAX_DEPTH		10000
#define FREED_AT_ONCE		32

/* The bottom frame has an empty FRAME_CALL, and above that the frame of the function. */
#define BODY		(FRAME_CALL + 1)
#define BOTTOM_VALUES	(BODY + FRAME_ARGUMENTS + 1)

/* A new coroutine waits in the first of these, so the first value becomes the argument. */
static const struct instruction bottom_code[] = {
	{ .op = OP_CALL, .a = BODY + FRAME_ARGUMENTS },
	{ .op = OP_CALL, .a = BODY, .b = BODY, .c = 1, .d = BOTTOM_VALUES },
	{ .op = OP_RETURN, .a = BODY },
};

KGC_DEFINE_TYPE(coroutine_type, struct coroutine, resumer);

static size_t stack_bytes(const struct stack *stack)
{
	return (stack->end - stack->start) * sizeof(struct value);
}

static void add_stack(struct vm *vm, struct coroutine *coroutine)
{
	struct stack *stack = checked(vm, heap_allocate_outside(sizeof(*stack)));
	size_t bytes = FIRST_STACK_VALUES * sizeof(struct value);

	stack->start = checked(vm, heap_allocate_outside(bytes));
	stack->end = stack->start + FIRST_STACK_VALUES;
	coroutine->stack = stack;
	check(vm, kgc_stack_register_values(&stack->range, stack->start, bytes));
	check(vm, kgc_stack_set_owner(&stack->range, coroutine));
	check(vm, kgc_queue_watch(vm->abandoned, coroutine));
	if (++vm->nr_stacks > vm->most_stacks)
		vm->most_stacks = vm->nr_stacks;
}

static void free_stack(struct vm *vm, struct coroutine *coroutine)
{
	struct stack *stack = coroutine->stack;

	check(vm, kgc_stack_unregister(&stack->range));
	heap_free_outside(stack->start, stack_bytes(stack));
	heap_free_outside(stack, sizeof(*stack));
	coroutine->stack = NULL;
	vm->nr_stacks--;
}

/* Returns how many it freed. */
static int free_abandoned(struct vm *vm)
{
	void *dead[FREED_AT_ONCE];
	int count = check(vm, kgc_queue_take(vm->abandoned, dead, FREED_AT_ONCE));

	for (int i = 0; i < count; i++)
		free_stack(vm, dead[i]);
	return count;
}

struct value *grow_stack(struct vm *vm, struct value *frame, int count)
{
	struct stack *stack = vm->stack;
	size_t length = stack->end - stack->start, below = frame - stack->start;
	struct value *values;

	if (below + count > MAX_STACK_VALUES)
		runtime_error(vm, "Stack overflow.");
	while (length < below + count)
		length *= 2;
	values = checked(vm, heap_allocate_outside(length * sizeof(*values)));
	memcpy(values, stack->start, stack_bytes(stack));
	check(vm, kgc_stack_move(&stack->range, values, length * sizeof(*values)));
	heap_free_outside(stack->start, stack_bytes(stack));
	stack->start = values;
	stack->end = values + length;
	return values + below;
}

static void switch_to(struct vm *vm, struct coroutine *next)
{
	vm->running->frame = vm->frame;
	vm->running->pc = vm->pc;
	vm->running = next;
	vm->stack = next->stack;
	vm->frame = next->frame;
	vm->pc = next->pc;
}

static struct value resume(struct vm *vm, const struct value *frame)
{
	struct coroutine *coroutine = as_object(frame[FRAME_CALLEE], TAG_NATIVE);

	if (!coroutine->stack)
		runtime_error(vm, "The coroutine is done.");
	if (coroutine->depth)
		runtime_error(vm, "The coroutine is running.");
	if (vm->running->depth == MAX_DEPTH)
		runtime_error(vm, "Stack overflow.");
	check(vm, kgc_stack_enter(&coroutine->stack->range));
	kgc_store(&coroutine->resumer, vm->running);
	coroutine->depth = vm->running->depth + 1;
	switch_to(vm, coroutine);
	return frame[FRAME_ARGUMENTS];
}

/* Returns the coroutine that was running. */
static struct coroutine *switch_back(struct vm *vm)
{
	struct coroutine *coroutine = vm->running;

	switch_to(vm, kgc_load(&coroutine->resumer));
	kgc_store(&coroutine->resumer, NULL);
	coroutine->depth = 0;
	return coroutine;
}

struct value suspend(struct vm *vm, const struct value *frame)
{
	/* It is read first, because a stack is out of bounds once the thread has left it. */
	struct value result = frame[FRAME_ARGUMENTS];
	struct stack *stack = vm->stack;

	if (!vm->running->depth)
		runtime_error(vm, "Can only yield in a coroutine.");
	switch_back(vm);
	check(vm, kgc_stack_leave(&stack->range));
	return result;
}

void finish_coroutine(struct vm *vm)
{
	struct coroutine *coroutine = switch_back(vm);

	check(vm, kgc_queue_cancel(vm->abandoned, coroutine));
	free_stack(vm, coroutine);
}

struct value new_coroutine(struct vm *vm, const struct value *frame)
{
	struct value function = frame[FRAME_ARGUMENTS];
	struct coroutine *coroutine;
	struct stack *stack;

	if (!has_tag(function, TAG_CLOSURE) && !has_tag(function, TAG_BOUND_METHOD))
		runtime_error(vm, "A coroutine needs a function.");
	while (free_abandoned(vm))
		;
	coroutine = checked(vm, kgc_new(&coroutine_type));
	coroutine->native = (struct native){ .call = resume, .arity = 1 };
	add_stack(vm, coroutine);

	stack = coroutine->stack;
	coroutine->frame = stack->start;
	coroutine->pc = bottom_code;
	check(vm, kgc_stack_enter(&stack->range));
	stack->start[BODY + FRAME_CALLEE] = function;
	check(vm, kgc_stack_leave(&stack->range));
	return object_value(coroutine, TAG_NATIVE);
}

bool is_coroutine(struct value value)
{
	const struct native *native = as_object(value, TAG_NATIVE);

	return has_tag(value, TAG_NATIVE) && native->call == resume;
}

struct value is_done(struct vm *vm, const struct value *frame)
{
	const struct coroutine *coroutine = as_object(frame[FRAME_ARGUMENTS], TAG_NATIVE);

	if (!is_coroutine(frame[FRAME_ARGUMENTS]))
		runtime_error(vm, "Operand must be a coroutine.");
	return coroutine->stack ? FALSE : TRUE;
}

void start_coroutines(struct vm *vm, struct stack *stack)
{
	vm->abandoned = check(vm, kgc_queue_create(-1));
	vm->running = checked(vm, kgc_new(&coroutine_type));
	vm->running->stack = stack;
	vm->stack = stack;
}
