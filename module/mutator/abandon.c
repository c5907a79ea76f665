// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mutator/abandon.h"
#include "mutator/frames.h"
#include "mutator/thread_stacks.h"

/*
 * A thread that makes no system call is in other code once this many looks in a row have
 * found no frame, with a tick of user time before each. A barrier takes microseconds.
 */
#define COMPUTING_LOOKS		16

struct frame_search {
	struct kgc_process *process;
	bool found;
};

static void seek_frame(void *arg, u64 address, const u64 *words, size_t count)
{
	struct frame_search *search = arg;
	u64 frame[KGC_FRAME_WORDS];
	size_t i;

	for (i = 0; i < count && !search->found; i++)
		if ((u32)READ_ONCE(words[i]) == KGC_FRAME_MAGIC)
			search->found = kgc_signal_frame_read(search->process,
							      address + i * sizeof(*words), frame);
}

bool kgc_thread_has_abandoned(struct kgc_thread *thread, struct kgc_stacks *stacks,
			      struct kgc_snapshot *snapshot)
{
	struct frame_search search = { stacks->process };
	int doubt;

	lockdep_assert_held(&thread->lock);
	if (READ_ONCE(thread->block->busy) != KGC_BUSY_ABANDONABLE ||
	    !kgc_task_snapshot_begin(thread->task, snapshot, true))
		return false;
	kgc_delay_point(KGC_PER_STEP);
	doubt = kgc_stacks_read_thread(stacks, thread, snapshot->sp, snapshot->signal_stack_end,
				       seek_frame, &search);
	/* Model: abandon. */
	if (!kgc_task_snapshot_end(thread->task, snapshot) || doubt || search.found ||
	    (!snapshot->in_syscall && snapshot->signal_pending)) {
		thread->frameless_looks = 0;
		return false;
	}
	/* A barrier that keeps faulting, or is stepped, spends most of its time in the kernel. */
	if (snapshot->computed_ns > thread->computed_ns)
		thread->frameless_looks++;
	else if (snapshot->computed_ns < thread->computed_ns)
		thread->frameless_looks = 0;
	thread->computed_ns = snapshot->computed_ns;
	return snapshot->in_syscall || thread->frameless_looks > COMPUTING_LOOKS;
}
