// SPDX-License-Identifier: GPL-2.0
#include <linux/jiffies.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "gc/heap.h"
#include "gc/roots.h"
#include "os/owner.h"

/* @scanned is the last handshake that it was scanned for, or that it is newer than. */
struct kgc_range {
	u64 start;
	u64 end;
	u64 used;
	u64 scanned;
};

struct used_reader {
	u64 words[2];
	size_t count;
};

void kgc_stacks_init(struct kgc_stacks *stacks)
{
	mutex_init(&stacks->lock);
	xa_init_flags(&stacks->by_id, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
}

void kgc_stacks_destroy(struct kgc_stacks *stacks)
{
	struct kgc_range *range;
	unsigned long id;

	xa_for_each(&stacks->by_id, id, range) {
		kfree(xa_erase(&stacks->by_id, id));
		cond_resched();
	}
	xa_destroy(&stacks->by_id);
}

int kgc_stacks_add(struct kgc_heap *heap, struct kgc_thread *thread, struct kgc_ioc_stack_add *arg)
{
	const struct kgc_layout *layout = &heap->space.layout;
	struct kgc_range *range;
	int err;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (arg->start >= arg->end || arg->end - arg->start > KGC_MAX_STACK_BYTES ||
	    !IS_ALIGNED(arg->used, KGC_WORD_BYTES) ||
	    (arg->start < layout->base + layout->heap_bytes && arg->end > layout->base))
		return -EINVAL;

	range = kmalloc(sizeof(*range), GFP_KERNEL_ACCOUNT);
	if (!range)
		return -ENOMEM;
	*range = (struct kgc_range){ arg->start, arg->end, arg->used, thread->adopted };
	err = xa_alloc(&heap->stacks.by_id, &arg->out_id, range, XA_LIMIT(1, KGC_MAX_STACKS),
		       GFP_KERNEL_ACCOUNT);
	if (err)
		kfree(range);
	return err == -EBUSY ? -ENOSPC : err;
}

int kgc_stacks_remove(struct kgc_heap *heap, u32 id)
{
	struct kgc_range *range;

	if (mutex_lock_killable(&heap->stacks.lock))
		return -EINTR;
	range = xa_erase(&heap->stacks.by_id, id);
	mutex_unlock(&heap->stacks.lock);
	kfree(range);
	return range ? 0 : -ENOENT;
}

static void read_used(void *arg, const u64 *words, size_t count)
{
	struct used_reader *reader = arg;

	while (count-- && reader->count < ARRAY_SIZE(reader->words))
		reader->words[reader->count++] = READ_ONCE(*words++);
}

static int scan_range(struct kgc_heap *heap, struct kgc_range *range)
{
	struct used_reader used = {};
	u64 start = range->start, end = range->end;
	int err = 0;

	if (range->used && range->used < U64_MAX - sizeof(used.words))
		err = kgc_owner_scan(heap->owner, range->used, range->used + sizeof(used.words),
				     false, read_used, &used);
	if (used.count == ARRAY_SIZE(used.words)) {
		start = max(start, used.words[0]);
		end = min(end, used.words[1]);
	}
	return err ?: kgc_roots_scan_range(heap, start, end);
}

static int scan_once(struct kgc_heap *heap, struct kgc_range *range)
{
	int err = range->scanned < heap->stacks.scanning ? scan_range(heap, range) : 0;

	if (!err)
		range->scanned = heap->stacks.scanning;
	return err;
}

int kgc_stacks_enter(struct kgc_heap *heap, struct kgc_thread *thread, u32 id)
{
	struct kgc_stacks *stacks = &heap->stacks;
	struct kgc_range *range;
	bool scanning;
	int err;

	if (mutex_lock_killable(&stacks->lock))
		return -EINTR;
	/* A thread that has yet to answer could still change the range after a scan. */
	scanning = stacks->scanning == thread->adopted;
	range = xa_load(&stacks->by_id, id);
	if (range)
		err = scanning ? scan_once(heap, range) : 0;
	else
		err = -ENOENT;
	mutex_unlock(&stacks->lock);
	if (!scanning)
		kgc_thread_clear_flags(heap, thread, KGC_THREAD_ASK_STACK);
	return err;
}

int kgc_stacks_scan_entered(struct kgc_heap *heap, struct kgc_thread *thread, u64 sp,
			    bool on_signal_stack, bool *holds_sp)
{
	int i, err = 0;

	*holds_sp = false;
	for (i = 0; i < KGC_THREAD_STACKS && !err; i++) {
		u32 id = READ_ONCE(thread->block->stacks[i]);
		struct kgc_range *range;

		if (!id)
			continue;
		if (mutex_lock_killable(&heap->stacks.lock))
			return -EINTR;
		range = xa_load(&heap->stacks.by_id, id);
		if (range && on_signal_stack) {
			/* The handler may have interrupted it, at any depth. */
			err = kgc_roots_scan_range(heap, range->start, range->end);
		} else if (range && sp >= range->start && sp < range->end) {
			/* A running stack is in use from its pointer, whatever it has said. */
			*holds_sp = true;
			err = kgc_roots_scan_range(heap, sp, range->end);
		} else if (range) {
			err = scan_range(heap, range);
		}
		mutex_unlock(&heap->stacks.lock);
	}
	return err;
}

void kgc_stacks_stamp_entered(struct kgc_heap *heap, struct kgc_thread *thread)
{
	int i;

	for (i = 0; i < KGC_THREAD_STACKS; i++) {
		u32 id = READ_ONCE(thread->block->stacks[i]);
		struct kgc_range *range;

		/* A range without its stamp is only scanned once more. */
		if (!id || mutex_lock_killable(&heap->stacks.lock))
			continue;
		range = xa_load(&heap->stacks.by_id, id);
		if (range)
			range->scanned = heap->stacks.scanning;
		mutex_unlock(&heap->stacks.lock);
	}
}

static void set_scanning(struct kgc_stacks *stacks, u64 sequence)
{
	mutex_lock(&stacks->lock);
	stacks->scanning = sequence;
	mutex_unlock(&stacks->lock);
}

static int scan_by_id(struct kgc_heap *heap, unsigned long id)
{
	struct kgc_range *range;
	int err;

	mutex_lock(&heap->stacks.lock);
	range = xa_load(&heap->stacks.by_id, id);
	err = range ? scan_once(heap, range) : 0;
	mutex_unlock(&heap->stacks.lock);
	return err;
}

int kgc_stacks_handshake(struct kgc_heap *heap, const struct kgc_phase *phase,
			 unsigned int question)
{
	struct kgc_phase asking = *phase;
	unsigned long id;
	void *entry;

	asking.flags |= KGC_THREAD_ASK_STACK;
	set_scanning(&heap->stacks, heap->handshake.sequence + 1);
	kgc_handshake(heap, &asking, question | KGC_ASK_ROOTS);

	xa_for_each(&heap->stacks.by_id, id, entry) {
		/* It fails only while there is no memory to swap a page in. */
		while (!kgc_heap_error(heap) && scan_by_id(heap, id))
			wait_event_interruptible_timeout(heap->handshake.wait,
							 kgc_heap_error(heap), HZ / 50);
		cond_resched();
	}
	set_scanning(&heap->stacks, 0);
	return kgc_heap_error(heap);
}
