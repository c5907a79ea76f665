/* SPDX-License-Identifier: MIT */
/*
 * Stacks of the program's own: those of coroutines, and a VM's value stack.
 */
#ifndef KGC_STACK_H
#define KGC_STACK_H

#include "common.h"
#include "finalize.h"

/*
 * However small it is, a stack with an owner costs a record, and each cycle that reads it about
 * as much as this many bytes of objects do. So it counts as that much external memory.
 */
#define KGC__OWNED_STACK_BYTES	2048

/**
 * struct kgc_stack - memory outside the heap that is scanned like a thread's stack
 * @used: The part that is scanned; see kgc_stack_set_used().
 * @id: The number of its record, or 0.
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

KGC__FAST struct kgc_stack_record *kgc__record(const struct kgc_thread_block *self, uint32_t id)
{
	return (struct kgc_stack_record *)(uintptr_t)self->stack_table + id;
}

/* Makes the next cycle read the range. Model: parked. */
KGC__FAST void kgc__touch(const struct kgc_thread_block *self, uint32_t id)
{
	unsigned char *states = (unsigned char *)kgc__record(self, id - id % KGC_STACK_GROUP);

	KGC__WRITE(states[id % KGC_STACK_GROUP], KGC_STACK_TOUCHED);
}

/* Returns the number of a free record, or a negative errno. */
KGC__SLOW int kgc__take_record(void)
{
	struct kgc_free_list *list = &kgc__common()->free_stacks;
	uint64_t node;

	while (!(node = kgc__pop(list))) {
		struct kgc_ioc_stack_reserve arg = KGC__ZERO;
		int err = kgc__call(KGC_IOC_STACK_RESERVE, &arg, sizeof(arg));

		if (err)
			return err;
		kgc__push_array(list, kgc__address(kgc__record(kgc__self, arg.out_first)),
				arg.out_count, sizeof(struct kgc_stack_record));
	}
	return (int)((node - kgc__self->stack_table) / sizeof(struct kgc_stack_record));
}

/* Returns the number of a new record for the range, or a negative errno. */
KGC__FAST int kgc__open_range(struct kgc_stack *stack, uint64_t start, size_t bytes,
			      uint32_t values)
{
	int id, err = kgc__attach_common();
	struct kgc_thread_block *self = kgc__self;
	struct kgc_stack_record *record;

	if (err)
		return err;
	if (!start || !bytes || bytes > KGC_MAX_STACK_BYTES || start + bytes < start ||
	    start + bytes - 1 - self->base < self->heap_bytes + bytes - 1)
		return -EINVAL;
	id = self->spare_record ? (int)self->spare_record : kgc__take_record();
	if (id < 0)
		return id;
	KGC__WRITE(self->spare_record, 0);
	/* Model: abandon. */
	KGC__BARRIER();
	record = kgc__record(self, (uint32_t)id);
	KGC__WRITE(record->values, values);
	KGC__WRITE(record->used, kgc__address(&stack->used));
	KGC__WRITE(record->start, start);
	KGC__WRITE(record->end, start + bytes);
	return id;
}

KGC__SLOW int kgc__ask_for_range(uint32_t id)
{
	struct kgc_thread_block *self;
	uint64_t asked = 0;

	/* An idle heap is to learn that there may be new garbage. */
	if (kgc__armed(kgc__self) || (kgc__self->flags & KGC_THREAD_REPORT_WRITE))
		kgc__sync(KGC_SYNC_WRITE);
	for (self = kgc__begin_synced();
	     (self->flags & KGC_THREAD_SCANNING) && self->sequence != asked;
	     self = kgc__begin_synced()) {
		struct kgc_ioc_stack arg = { 0, 0, id, 0 };
		int err;

		asked = self->sequence;
		kgc__end(self);
		err = kgc__call(KGC_IOC_STACK_ENTER, &arg, sizeof(arg));
		if (err)
			return err;
	}
	return 0;
}

/* Begins a barrier in which the range @id may be entered or changed, or returns an error. */
KGC__FAST int kgc__begin_range(uint32_t id)
{
	struct kgc_thread_block *self;

	if (KGC__UNLIKELY(!id))
		return -ENOENT;
	self = kgc__begin();
	if (KGC__LIKELY(!kgc__armed(self) &&
			!(self->flags & ((uint32_t)KGC_THREAD_SCANNING | KGC_THREAD_REPORT_WRITE))))
		return 0;
	kgc__end(self);
	return kgc__ask_for_range(id);
}

/* The first of the thread's places that holds @id, or NULL. */
KGC__FAST uint32_t *kgc__place_of(struct kgc_thread_block *self, uint32_t id)
{
	uint32_t *place;

	for (place = self->stacks; place < self->stacks + KGC_THREAD_STACKS; place++)
		if (*place == id)
			return place;
	return NULL;
}

static inline int kgc__enter_range(uint32_t id)
{
	int err = kgc__begin_range(id);
	struct kgc_thread_block *self = kgc__self;
	uint32_t *place;

	if (err)
		return err;
	if (KGC__UNLIKELY(KGC__READ(kgc__record(self, id)->owner) == KGC_STACK_ORPHANED)) {
		kgc__end(self);
		return -ESRCH;
	}
	kgc__touch(self, id);
	place = kgc__place_of(self, 0);
	if (!place) {
		place = &self->more_stacks;
		KGC__WRITE(kgc__record(self, id)->next_entered, *place);
	}
	/* Model: abandon. */
	KGC__BARRIER();
	KGC__WRITE(*place, id);
	kgc__end(self);
	/* Model: stacks. */
	KGC__BARRIER();
	return 0;
}

/* Inside a barrier. Returns whether the thread had entered the range. */
KGC__FAST bool kgc__leave_range(struct kgc_thread_block *self, uint32_t id)
{
	uint32_t *place = kgc__place_of(self, id);

	if (KGC__LIKELY(place)) {
		KGC__WRITE(*place, 0);
		return true;
	}
	for (place = &self->more_stacks; *place && *place != id;)
		place = &kgc__record(self, *place)->next_entered;
	if (!*place)
		return false;
	KGC__WRITE(*place, kgc__record(self, id)->next_entered);
	return true;
}

/* With no early exit, compilers make a few vector instructions of it. */
KGC__FAST bool kgc__may_be_in(const struct kgc_thread_block *self, uint32_t id)
{
	uint32_t found = self->more_stacks;
	int i;

	for (i = 0; i < KGC_THREAD_STACKS; i++)
		found |= self->stacks[i] == id;
	return found;
}

/* Sets *@id to @next once the range that it named is no longer needed. */
static inline int kgc__close_range(uint32_t *id, uint32_t next)
{
	uint32_t closed = *id;
	int err = kgc__begin_range(closed);
	struct kgc_thread_block *self = kgc__self;
	struct kgc_stack_record *record;
	bool gives_up_owner;

	if (err)
		return err;
	record = kgc__record(self, closed);
	gives_up_owner = !next && KGC__READ(record->owner);
	if (kgc__may_be_in(self, closed))
		kgc__leave_range(self, closed);
	KGC__WRITE(*id, next);
	KGC__WRITE(record->end, 0);
	KGC__WRITE(record->start, 0);
	KGC__WRITE(record->owner, 0);
	kgc__end(self);
	/* Model: abandon. */
	KGC__BARRIER();
	if (KGC__LIKELY(!self->spare_record))
		KGC__WRITE(self->spare_record, closed);
	else
		kgc__push(&kgc__common()->free_stacks, kgc__address(record), kgc__address(record));
	if (gives_up_owner)
		kgc_external(-KGC__OWNED_STACK_BYTES);
	return 0;
}

KGC__FAST int kgc__register(struct kgc_stack *stack, void *start, size_t bytes, uint32_t values)
{
	int id;

	stack->used.start = kgc__address(start);
	stack->used.end = kgc__address(start) + bytes;
	id = kgc__open_range(stack, kgc__address(start), bytes, values);
	stack->id = id < 0 ? 0 : (uint32_t)id;
	return id < 0 ? id : 0;
}

/**
 * kgc_stack_register() - have a coroutine's stack or a VM's value stack scanned
 * @stack: Filled in here.
 * @start: The memory, outside the heap, which holds no pointers to objects yet.
 * @bytes: Its size.
 *
 * Plain pointers and tagged words in it then keep their objects alive and in
 * place, and need no barriers. A thread may use them, or run on the stack, only
 * between kgc_stack_enter() and kgc_stack_leave(). A suspended coroutine's saved
 * registers must lie in such memory too, as a ucontext_t in its own frame does.
 *
 * None of these functions makes a system call, except while the collector is scanning
 * stacks, when there are more than there have ever been, or when the number that have
 * owners has changed by some dozens.
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_stack_register(struct kgc_stack *stack, void *start, size_t bytes)
{
	return kgc__register(stack, start, bytes, 0);
}

/**
 * kgc_stack_register_values() - the same, for a stack on which no machine code runs
 * @stack: Filled in here.
 * @start: The memory, outside the heap, which holds no pointers to objects yet.
 * @bytes: Its size.
 *
 * A compiler may leave only a base and an index in a frame, and looking for those takes most
 * of a scan. Here the program promises that each pointer is one word, tagged or not, so the
 * stack must hold no C frames, saved registers or jmp_buf.
 *
 * Return: 0 or a negative errno.
 */
static inline int kgc_stack_register_values(struct kgc_stack *stack, void *start, size_t bytes)
{
	return kgc__register(stack, start, bytes, 1);
}

/**
 * kgc_stack_enter() - take a registered stack for this thread
 * @stack: A stack that no thread has entered.
 *
 * Return: 0, -ENOENT if it is not registered, or -ESRCH if its owner has died.
 */
static inline int kgc_stack_enter(struct kgc_stack *stack)
{
	return kgc__enter_range(stack->id);
}

/**
 * kgc_stack_leave() - give a stack up, so that any thread may enter it
 * @stack: A stack that this thread has entered and is not running on.
 *
 * Return: 0, or -ENOENT if the thread has not entered it.
 */
static inline int kgc_stack_leave(struct kgc_stack *stack)
{
	struct kgc_thread_block *self;
	bool found;

	if (!stack->id)
		return -ENOENT;
	self = kgc__begin_synced();
	found = kgc__leave_range(self, stack->id);
	kgc__end(self);
	return found ? 0 : -ENOENT;
}

/**
 * kgc_stack_set_owner() - make a stack a root only while an object is reachable
 * @stack: A stack that no other thread has entered.
 * @object: The start of a heap object, such as the coroutine, or NULL for none.
 *
 * The stack may refer to its owner, and stacks to each other's; they die together. The owner
 * does not move. It lives while a thread is in the stack, but to enter the stack or change its
 * owner a thread must hold that until the call returns. If finalization keeps the owner, the
 * stack stays intact too. Otherwise all that is left to do is to unregister it.
 *
 * A stack with an owner counts as 2 KiB for kgc_external(), so this may wait as that does.
 *
 * Return: As for kgc_stack_enter().
 */
static inline int kgc_stack_set_owner(struct kgc_stack *stack, const void *object)
{
	int err = kgc__begin_range(stack->id);
	struct kgc_thread_block *self = kgc__self;
	uint64_t before;

	if (err)
		return err;
	before = KGC__READ(kgc__record(self, stack->id)->owner);
	if (before == KGC_STACK_ORPHANED) {
		err = -ESRCH;
	} else {
		kgc__touch(self, stack->id);
		/* Model: abandon. */
		KGC__BARRIER();
		KGC__WRITE(kgc__record(self, stack->id)->owner, kgc__address(object));
	}
	kgc__end(self);
	if (!err && !before != !object)
		kgc_external(object ? KGC__OWNED_STACK_BYTES : -KGC__OWNED_STACK_BYTES);
	return err;
}

/**
 * kgc_stack_move() - give a stack other memory, as when it grows
 * @stack: A stack that this thread has entered and is not running on.
 * @start: The new memory. The caller has copied the contents there already.
 * @bytes: Its size. All of it counts as used.
 *
 * The old memory may be freed afterwards, and not before, so realloc() will not do.
 *
 * Return: 0, or a negative errno after which the stack is where it was.
 */
static inline int kgc_stack_move(struct kgc_stack *stack, void *start, size_t bytes)
{
	int got, err = stack->id ? kgc__attach_common() : -ENOENT;
	uint32_t id;

	if (err)
		return err;
	got = kgc__open_range(stack, kgc__address(start), bytes,
			      KGC__READ(kgc__record(kgc__self, stack->id)->values));
	if (got < 0)
		return got;
	id = (uint32_t)got;
	/* Both ranges count in full while both exist. */
	kgc_stack_set_used(stack, NULL, (const void *)UINTPTR_MAX);
	err = kgc__enter_range(id);
	if (!err) {
		KGC__WRITE(kgc__record(kgc__self, id)->owner,
			   KGC__READ(kgc__record(kgc__self, stack->id)->owner));
		err = kgc__close_range(&stack->id, id);
	}
	if (err)
		kgc__close_range(&id, 0);
	else
		kgc_stack_set_used(stack, start, (char *)start + bytes);
	return err;
}

/**
 * kgc_stack_unregister() - stop scanning a stack, so that it can be freed
 * @stack: A stack that no other thread has entered.
 *
 * Return: 0, or -ENOENT if it is not registered.
 */
static inline int kgc_stack_unregister(struct kgc_stack *stack)
{
	return kgc__close_range(&stack->id, 0);
}

#endif /* KGC_STACK_H */
