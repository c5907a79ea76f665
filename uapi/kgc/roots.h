/* SPDX-License-Identifier: MIT */
/*
 * Pointers outside slots and thread stacks: pins, and stacks of the program's own.
 */
#ifndef KGC_ROOTS_H
#define KGC_ROOTS_H

#include "device.h"

/**
 * kgc_pin() - keep an object alive and in place
 * @object: A heap object, or an address inside one.
 *
 * Pins are counted for each address. Pin an object before its address goes to a
 * global, to malloc'd memory, to the kernel or to another thread; the last may
 * be unpinned once the receiver has called any helper.
 *
 * Return: 0, -EINVAL if the address is not in the heap, or -ENOSPC past
 * %KGC_MAX_PINS.
 */
static inline int kgc_pin(const void *object)
{
	return kgc__call_object(KGC_IOC_PIN, object);
}

/**
 * kgc_unpin() - undo one kgc_pin()
 * @object: The address that was pinned.
 *
 * Return: 0, or -ENOENT if it is not pinned.
 */
static inline int kgc_unpin(const void *object)
{
	return kgc__call_object(KGC_IOC_UNPIN, object);
}

/**
 * struct kgc_stack - memory outside the heap that is scanned like a thread's stack
 * @used: The part that is scanned; see kgc_stack_set_used().
 * @id: The kernel's number for it.
 *
 * It must stay at one address, outside the heap, while it is registered.
 */
struct kgc_stack {
	struct kgc_stack_used used;
	uint32_t id;
};

/**
 * kgc_stack_set_used() - narrow the scan to the part of a stack that is in use
 * @stack: A stack that this thread has entered.
 * @start: The first byte that may hold a pointer.
 * @end: The byte past the last.
 *
 * Costs two stores. Widen the part before putting pointers there.
 */
KGC__FAST void kgc_stack_set_used(struct kgc_stack *stack, const void *start, const void *end)
{
	/* Model: stacks. */
	KGC__BARRIER();
	KGC__WRITE(stack->used.start, kgc__address(start));
	KGC__WRITE(stack->used.end, kgc__address(end));
	/* Model: stacks. */
	KGC__BARRIER();
}

/**
 * kgc_stack_register() - have a coroutine's stack or a VM's value stack scanned
 * @stack: Filled in here.
 * @start: The memory, which holds no pointers to objects yet.
 * @bytes: Its size.
 *
 * Plain pointers and tagged words in it then keep their objects alive and in
 * place, and need no barriers. A thread may use them, or run on the stack, only
 * between kgc_stack_enter() and kgc_stack_leave(). A suspended coroutine's saved
 * registers must lie in such memory too, as a ucontext_t in its own frame does.
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_stack_register(struct kgc_stack *stack, void *start, size_t bytes)
{
	struct kgc_ioc_stack_add arg = KGC__ZERO;
	int err;

	arg.start = kgc__address(start);
	arg.end = arg.start + bytes;
	arg.used = kgc__address(&stack->used);
	stack->used.start = arg.start;
	stack->used.end = arg.end;
	err = kgc__call(KGC_IOC_STACK_ADD, &arg, sizeof(arg));
	stack->id = arg.out_id;
	return err;
}

static inline int kgc__call_stack(unsigned long request, const struct kgc_stack *stack)
{
	struct kgc_ioc_stack arg = { 0, 0, stack->id, 0 };

	return kgc__call(request, &arg, sizeof(arg));
}

/* Replaces the first @from among the thread's stacks, and ends the barrier. */
KGC__FAST bool kgc__replace_stack(struct kgc_thread_block *self, uint32_t from, uint32_t to)
{
	int i = 0;

	while (i < KGC_THREAD_STACKS && self->stacks[i] != from)
		i++;
	if (i < KGC_THREAD_STACKS)
		KGC__WRITE(self->stacks[i], to);
	kgc__end(self);
	/* Model: stacks. */
	KGC__BARRIER();
	return i < KGC_THREAD_STACKS;
}

/**
 * kgc_stack_enter() - take a registered stack for this thread
 * @stack: A stack that no thread has entered.
 *
 * Makes no system call, except while the collector is scanning stacks.
 *
 * Return: 0, -ENOENT if it is not registered, or -ENOSPC if the thread is in
 * %KGC_THREAD_STACKS already.
 */
static inline int kgc_stack_enter(struct kgc_stack *stack)
{
	struct kgc_thread_block *self;
	uint64_t asked = 0;

	if (!stack->id)
		return -ENOENT;
	for (self = kgc__begin_synced();
	     (self->flags & KGC_THREAD_ASK_STACK) && self->sequence != asked;
	     self = kgc__begin_synced()) {
		int err;

		asked = self->sequence;
		kgc__end(self);
		err = kgc__call_stack(KGC_IOC_STACK_ENTER, stack);
		if (err)
			return err;
	}
	return kgc__replace_stack(self, 0, stack->id) ? 0 : -ENOSPC;
}

/**
 * kgc_stack_leave() - give a stack up, so that any thread may enter it
 * @stack: A stack that this thread has entered and is not running on.
 *
 * Return: 0, or -ENOENT if the thread has not entered it.
 */
static inline int kgc_stack_leave(struct kgc_stack *stack)
{
	return stack->id && kgc__replace_stack(kgc__begin_synced(), stack->id, 0) ? 0 : -ENOENT;
}

/**
 * kgc_stack_unregister() - stop scanning a stack, so that it can be freed
 * @stack: A stack that no other thread has entered.
 *
 * Return: 0, or -ENOENT if it is not registered.
 */
static inline int kgc_stack_unregister(struct kgc_stack *stack)
{
	int err;

	kgc_stack_leave(stack);
	err = kgc__call_stack(KGC_IOC_STACK_REMOVE, stack);
	if (!err)
		stack->id = 0;
	return err;
}

#endif /* KGC_ROOTS_H */
