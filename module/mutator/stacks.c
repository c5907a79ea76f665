// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <linux/slab.h>

#include "mutator/conservative.h"
#include "mutator/frames.h"
#include "mutator/stacks.h"

/* How far to follow a stack that is neither the thread's own nor registered. */
#define UNKNOWN_STACK_BYTES	SZ_1M

/* @scanned is the last handshake that it was scanned for, or that it is newer than. */
struct kgc_range {
	u64 start;
	u64 end;
	u64 used;
	u64 scanned;
};

void kgc_stacks_init(struct kgc_stacks *stacks, struct kgc_roots *roots)
{
	stacks->heap = roots->heap;
	stacks->roots = roots;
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

int kgc_stacks_add(struct kgc_stacks *stacks, struct kgc_thread *thread,
		   struct kgc_ioc_stack_add *arg)
{
	const struct kgc_layout *layout = &stacks->heap->space.layout;
	u64 base = kgc_addr_bits(layout->base);
	struct kgc_range *range;
	int err;

	if (arg->reserved)
		return -EOPNOTSUPP;
	if (arg->start >= arg->end || arg->end - arg->start > KGC_MAX_STACK_BYTES ||
	    !IS_ALIGNED(arg->used, KGC_WORD_BYTES) ||
	    (arg->start < base + layout->heap_bytes && arg->end > base))
		return -EINVAL;

	range = kmalloc(sizeof(*range), GFP_KERNEL_ACCOUNT);
	if (!range)
		return -ENOMEM;
	*range = (struct kgc_range){ arg->start, arg->end, arg->used, thread->adopted };
	err = xa_alloc(&stacks->by_id, &arg->out_id, range, XA_LIMIT(1, KGC_MAX_STACKS),
		       GFP_KERNEL_ACCOUNT);
	if (err)
		kfree(range);
	return err == -EBUSY ? -ENOSPC : err;
}

int kgc_stacks_remove(struct kgc_stacks *stacks, u32 id)
{
	struct kgc_range *range;

	if (mutex_lock_killable(&stacks->lock))
		return -EINTR;
	range = xa_erase(&stacks->by_id, id);
	mutex_unlock(&stacks->lock);
	kfree(range);
	return range ? 0 : -ENOENT;
}

int kgc_stacks_check(struct kgc_stacks *stacks, int err)
{
	if (err == -EFAULT)
		kgc_heap_fail(stacks->heap, "a stack in device or secret memory cannot be scanned");
	if (err == -E2BIG)
		kgc_heap_fail(stacks->heap, "a stack that is over 4 GiB deep cannot be scanned");
	return err ? kgc_heap_error(stacks->heap) ?: err : 0;
}

/* Sets @part to what the owner says is in use of @range, in whole words. */
static int find_used(struct kgc_stacks *stacks, const struct kgc_range *range,
		     struct kgc_stack_used *part)
{
	u64 used[2];
	int got = range->used ? kgc_read_words(stacks->heap->owner, range->used, used, 2) : 0;

	if (got != 2) {
		used[0] = 0;
		used[1] = U64_MAX;
	}
	part->start = ALIGN_DOWN(max(range->start, used[0]), KGC_WORD_BYTES);
	part->end = ALIGN_DOWN(min(range->end, used[1]), KGC_WORD_BYTES);
	return min(got, 0);
}

static noinline int scan_part(struct kgc_stacks *stacks, const struct kgc_stack_used *part)
{
	struct kgc_root_scan scan;
	int err;

	kgc_root_scan_begin(&scan, stacks->roots);
	err = kgc_owner_scan(stacks->heap->owner, part->start, part->end, KGC_SCAN_ALL,
			     kgc_root_scan_words, &scan);
	return kgc_root_scan_end(&scan, err);
}

static int scan_once(struct kgc_stacks *stacks, struct kgc_range *range)
{
	struct kgc_stack_used part;
	int err = 0;

	lockdep_assert_held(&stacks->lock);
	if (range->scanned < stacks->scanning)
		err = find_used(stacks, range, &part) ?: scan_part(stacks, &part);
	if (!err)
		range->scanned = stacks->scanning;
	return kgc_stacks_check(stacks, err);
}

int kgc_stacks_enter(struct kgc_stacks *stacks, struct kgc_thread *thread, u32 id)
{
	struct kgc_range *range;
	bool scanning;
	int err;

	if (mutex_lock_killable(&stacks->lock))
		return -EINTR;
	/* A thread that has yet to answer could still change the range after a scan. */
	scanning = stacks->scanning == thread->adopted;
	range = xa_load(&stacks->by_id, id);
	if (range)
		err = scanning ? scan_once(stacks, range) : 0;
	else
		err = -ENOENT;
	mutex_unlock(&stacks->lock);
	if (!scanning)
		kgc_thread_clear_flags(thread, KGC_THREAD_ASK_STACK);
	return err;
}

/* One pass over the stacks of a thread that stands at @sp. */
struct thread_reader {
	struct kgc_stacks *stacks;
	u64 sp;
	bool on_signal_stack;
	kgc_words_fn *fn;
	void *arg;
};

static int read_part(const struct thread_reader *reader, u64 start, u64 end,
		     enum kgc_scan_mode mode)
{
	if (start < end && end - start > KGC_MAX_STACK_BYTES)
		return -E2BIG;
	return kgc_owner_scan(reader->stacks->heap->owner, ALIGN_DOWN(start, KGC_WORD_BYTES),
			      ALIGN_DOWN(end, KGC_WORD_BYTES), mode, reader->fn, reader->arg);
}

static bool is_running_on(const struct thread_reader *reader, const struct kgc_range *range)
{
	return !reader->on_signal_stack && reader->sp >= range->start && reader->sp < range->end;
}

static int read_range(const struct thread_reader *reader, const struct kgc_range *range)
{
	struct kgc_stack_used part = { range->start, range->end };
	int err = 0;

	/* A running stack is in use whatever it has said, and a handler hides how deep it is. */
	if (is_running_on(reader, range))
		part.start = reader->sp;
	else if (!reader->on_signal_stack)
		err = find_used(reader->stacks, range, &part);
	return err ?: read_part(reader, part.start, part.end, KGC_SCAN_ALL);
}

/* Reads those of the entered @ids that the thread runs on, or the others. Returns how many. */
static int read_entered(const struct thread_reader *reader, const u32 *ids, bool running)
{
	struct kgc_stacks *stacks = reader->stacks;
	int i, count = 0, err = 0;

	for (i = 0; i < KGC_THREAD_STACKS && !err; i++) {
		struct kgc_range *range;

		if (!ids[i])
			continue;
		if (mutex_lock_killable(&stacks->lock))
			return -EINTR;
		range = xa_load(&stacks->by_id, ids[i]);
		if (range && is_running_on(reader, range) == running) {
			err = read_range(reader, range);
			count++;
		}
		mutex_unlock(&stacks->lock);
	}
	return err ?: count;
}

static bool is_on_own_stack(const struct kgc_thread *thread, u64 sp)
{
	return sp >= thread->stack_start && sp < thread->stack_end;
}

/* Returns 1 if the thread is on a stack of unknown extent. */
static int read_own(const struct thread_reader *reader, struct kgc_thread *thread, bool elsewhere)
{
	int err = 0;

	if (elsewhere || !is_on_own_stack(thread, reader->sp))
		err = kgc_owner_follow_stack(reader->stacks->heap->owner, &thread->stack_start);
	if (err)
		return err;
	if (!elsewhere && is_on_own_stack(thread, reader->sp))
		return read_part(reader, reader->sp, thread->stack_end, KGC_SCAN_ALL);
	if (!elsewhere)
		err = read_part(reader, reader->sp, reader->sp + UNKNOWN_STACK_BYTES,
				KGC_SCAN_ONE_MAPPING);
	/* Nothing tells how deep the thread was when it left its own stack. */
	return err ?: read_part(reader, thread->stack_start, thread->stack_end, KGC_SCAN_ALL) ?:
	       !elsewhere;
}

int kgc_stacks_read_thread(struct kgc_stacks *stacks, struct kgc_thread *thread, u64 sp,
			   u64 signal_stack_end, kgc_words_fn *fn, void *arg)
{
	const struct thread_reader reader = { stacks, sp, signal_stack_end, fn, arg };
	u32 ids[KGC_THREAD_STACKS];
	int i, got, guessed;

	for (i = 0; i < KGC_THREAD_STACKS; i++)
		ids[i] = READ_ONCE(thread->block->stacks[i]);
	/* A signal stack or a coroutine's may lie inside the thread's own. */
	if (signal_stack_end)
		got = read_part(&reader, sp, signal_stack_end, KGC_SCAN_ALL) ?: 1;
	else
		got = read_entered(&reader, ids, true);
	if (got < 0)
		return got;
	guessed = read_own(&reader, thread, got);
	got = guessed < 0 ? guessed : read_entered(&reader, ids, false);
	return got < 0 ? got : guessed;
}

void kgc_stacks_stamp_entered(struct kgc_stacks *stacks, struct kgc_thread *thread)
{
	int i;

	for (i = 0; i < KGC_THREAD_STACKS; i++) {
		u32 id = READ_ONCE(thread->block->stacks[i]);
		struct kgc_range *range;

		/* A range without its stamp is only scanned once more. */
		if (!id || mutex_lock_killable(&stacks->lock))
			continue;
		range = xa_load(&stacks->by_id, id);
		if (range)
			range->scanned = stacks->scanning;
		mutex_unlock(&stacks->lock);
	}
}

void kgc_stacks_set_scanning(struct kgc_stacks *stacks, u64 sequence)
{
	mutex_lock(&stacks->lock);
	stacks->scanning = sequence;
	mutex_unlock(&stacks->lock);
}

int kgc_stacks_scan_rest(struct kgc_stacks *stacks, unsigned long *id)
{
	for (;; ++*id) {
		struct kgc_range *range;
		int err;

		mutex_lock(&stacks->lock);
		range = xa_find(&stacks->by_id, id, ULONG_MAX, XA_PRESENT);
		err = range ? kgc_heap_error(stacks->heap) ?: scan_once(stacks, range) : 0;
		mutex_unlock(&stacks->lock);
		if (!range || err)
			return err;
		cond_resched();
	}
}
