// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/sched.h>
#include <linux/sizes.h>

#include "mutator/thread_stacks.h"

/* How far to follow a stack that is neither the thread's own nor registered. */
#define UNKNOWN_STACK_BYTES	SZ_1M

/* Calls @fn under the lock for each range that @thread has entered, until that gives an error. */
static int visit_entered(struct kgc_stacks *stacks, struct kgc_thread *thread,
			 int (*fn)(void *arg, const struct kgc_range *range), void *arg)
{
	u32 i, most = KGC_THREAD_STACKS + READ_ONCE(stacks->table.end);
	u32 next = READ_ONCE(thread->block->more_stacks);
	int err = 0;

	for (i = 0; i < most && (i < KGC_THREAD_STACKS || next) && !err; i++) {
		u32 id = i < KGC_THREAD_STACKS ? READ_ONCE(thread->block->stacks[i]) : next;
		struct kgc_range range;

		if (!id)
			continue;
		if (mutex_lock_killable(&stacks->lock))
			return -EINTR;
		if (kgc_stack_table_read(&stacks->table, id, &range))
			err = kgc_heap_error(stacks->heap) ?: fn(arg, &range);
		if (i >= KGC_THREAD_STACKS)
			next = range.record ? READ_ONCE(range.record->next_entered) : 0;
		mutex_unlock(&stacks->lock);
		cond_resched();
	}
	return err;
}

/* One pass over the stacks of a thread that stands at @sp. */
struct thread_reader {
	struct kgc_stacks *stacks;
	u64 sp;
	bool on_signal_stack;
	kgc_words_fn *fn;
	void *arg;
	bool running;		/* which of the entered ranges to read now */
	unsigned int count;	/* how many have been read */
};

static int read_part(const struct thread_reader *reader, u64 start, u64 end,
		     enum kgc_scan_mode mode)
{
	if (start < end && end - start > KGC_MAX_STACK_BYTES)
		return -E2BIG;
	return kgc_process_scan(reader->stacks->process, ALIGN_DOWN(start, KGC_WORD_BYTES),
			      ALIGN_DOWN(end, KGC_WORD_BYTES), mode, reader->fn, reader->arg);
}

static bool is_running_on(const struct thread_reader *reader, const struct kgc_range *range)
{
	return !reader->on_signal_stack && reader->sp >= range->start && reader->sp < range->end;
}

static int read_range(void *arg, const struct kgc_range *range)
{
	struct kgc_stack_used part = { range->start, range->end };
	struct thread_reader *reader = arg;
	int err = 0;

	if (is_running_on(reader, range) != reader->running)
		return 0;
	reader->count++;
	/* A handler hides how deep a stack is. */
	if (!reader->on_signal_stack)
		err = kgc_stacks_find_used(reader->stacks, range, &part);
	/*
	 * The frames are in use whatever the range has said. So is what it has said below them,
	 * since a switch loads the stack pointer before the other registers that were saved.
	 */
	if (reader->running) {
		err = err ?: read_part(reader, reader->sp, range->end, KGC_SCAN_ALL);
		part.end = min(part.end, reader->sp);
	}
	err = err ?: read_part(reader, part.start, part.end, KGC_SCAN_ALL);
	reader->fn(reader->arg, 0, &range->owner, 1);
	return err;
}

/* Reads the entered ranges that the thread runs on, or the others. Returns how many. */
static int read_entered(struct thread_reader *reader, struct kgc_thread *thread, bool running)
{
	reader->running = running;
	reader->count = 0;
	return visit_entered(reader->stacks, thread, read_range, reader) ?: reader->count;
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
		err = kgc_process_follow_stack(reader->stacks->process, &thread->stack_start);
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
	struct thread_reader reader = { stacks, sp, signal_stack_end, fn, arg };
	int got, guessed;

	/* A signal stack or a coroutine's may lie inside the thread's own. */
	if (signal_stack_end)
		got = read_part(&reader, sp, signal_stack_end, KGC_SCAN_ALL) ?: 1;
	else
		got = read_entered(&reader, thread, true);
	if (got < 0)
		return got;
	guessed = read_own(&reader, thread, got);
	got = guessed < 0 ? guessed : read_entered(&reader, thread, false);
	return got < 0 ? got : guessed;
}

static int stamp(void *arg, const struct kgc_range *range)
{
	struct kgc_stacks *stacks = arg;

	WRITE_ONCE(range->record->scanned, stacks->scanning);
	return 0;
}

/* It fails only if the process is being killed. */
void kgc_stacks_stamp_entered(struct kgc_stacks *stacks, struct kgc_thread *thread)
{
	visit_entered(stacks, thread, stamp, stacks);
}
