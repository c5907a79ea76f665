/* SPDX-License-Identifier: MIT */
/*
 * The objects on the heap, other than strings, tables and classes. Each struct
 * is followed by its layout, which is all that the collector needs to trace it.
 */
#ifndef LOX_OBJECT_H
#define LOX_OBJECT_H

#include "error.h"
#include "vm.h"

/* A variable that is both captured and assigned to. Others are captured by copy. */
struct box {
	KGC_VALUE value;
};

KGC_DEFINE_TYPE(box_type, struct box, value);

struct closure {
	const struct function *function;
	KGC_VALUE captures[];
};

KGC_DEFINE_FLEX_TYPE(closure_type, struct closure, captures);

struct bound_method {
	KGC_VALUE method;
	KGC_VALUE receiver;
};

KGC_DEFINE_TYPE(bound_method_type, struct bound_method, method, receiver);

/* It may switch coroutines, by changing the frame and pc of @vm to which its result goes. */
struct native {
	struct value (*call)(struct vm *vm, const struct value *frame);
	int arity;
};

KGC_DEFINE_TYPE(native_type, struct native);

static inline struct value new_box(struct vm *vm, struct value value)
{
	struct box *box = checked(vm, KGC_MAKE(box_type, .value = { value.bits }));

	return object_value(box, TAG_INTERNAL);
}

static inline KGC_VALUE *box_slot(struct value value)
{
	struct box *box = as_object(value, TAG_INTERNAL);

	return &box->value;
}

static inline struct value new_closure(struct vm *vm, const struct function *function,
				       const struct value *captures)
{
	struct closure *closure = checked(vm, kgc_new_flex(&closure_type, function->nr_captures));

	closure->function = function;
	for (int i = 0; i < function->nr_captures; i++)
		store_value(&closure->captures[i], captures[i]);
	return object_value(closure, TAG_CLOSURE);
}

static inline struct value new_bound_method(struct vm *vm, struct value method,
					    struct value receiver)
{
	struct bound_method *bound = KGC_MAKE(bound_method_type, .method = { method.bits },
					      .receiver = { receiver.bits });

	return object_value(checked(vm, bound), TAG_BOUND_METHOD);
}

/* Returns an array with room after its @count values. It is full at each power of two. */
static inline KGC_VALUE *make_room(struct vm *vm, KGC_VALUE *slots, int count)
{
	KGC_VALUE *more;

	if (count & (count - 1))
		return slots;
	more = checked(vm, kgc_new_values(count ? 2 * (size_t)count : 1));
	kgc_copy_values(more, slots, count);
	return more;
}

static inline struct closure *frame_closure(const struct value *frame)
{
	return as_object(frame[FRAME_CALLEE], TAG_CLOSURE);
}

static inline const struct instruction *frame_call(const struct value *frame)
{
	return (const struct instruction *)(uintptr_t)frame[FRAME_CALL].bits;
}

#endif /* LOX_OBJECT_H */
