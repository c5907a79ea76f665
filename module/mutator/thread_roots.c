// SPDX-License-Identifier: GPL-2.0
#include "mutator/conservative.h"
#include "mutator/thread_roots.h"

static int scan_stacks(struct kgc_root_scan *scan, struct kgc_thread *thread,
		       struct kgc_stacks *stacks, u64 sp, u64 signal_stack_end)
{
	int got;

	kgc_root_scan_words(scan, 0, &thread->block->handed, 1);
	got = kgc_stacks_read_thread(stacks, thread, sp, signal_stack_end, kgc_root_scan_words,
				     scan);
	return min(got, 0);
}

int kgc_thread_scan_own_roots(struct kgc_thread *thread, struct kgc_stacks *stacks)
{
	struct kgc_root_scan scan;
	u64 sp, signal_stack_end;
	int err;

	kgc_root_scan_begin(&scan, stacks->roots);
	sp = kgc_task_scan_current(kgc_root_scan_words, &scan, &signal_stack_end);
	err = kgc_root_scan_end(&scan, scan_stacks(&scan, thread, stacks, sp, signal_stack_end));
	if (!err)
		kgc_stacks_stamp_entered(stacks, thread);
	return kgc_stacks_check(stacks, err);
}

/* What is no part of the stack: vector registers, and a frame being built or restored. */
static noinline int scan_aside(struct kgc_stacks *stacks, const struct kgc_snapshot *snapshot)
{
	const struct kgc_stack_used *frame = snapshot->frames;
	struct kgc_root_scan scan;
	int err = 0;

	kgc_root_scan_begin(&scan, stacks->roots);
	kgc_root_scan_words(&scan, 0, snapshot->words, snapshot->nr_words);
	for (; frame < snapshot->frames + ARRAY_SIZE(snapshot->frames) && !err; frame++)
		err = kgc_owner_scan(scan.heap->owner, ALIGN_DOWN(frame->start, KGC_WORD_BYTES),
				     ALIGN_DOWN(frame->end, KGC_WORD_BYTES), KGC_SCAN_READABLE,
				     kgc_root_scan_words, &scan);
	return kgc_root_scan_end(&scan, err);
}

static noinline int scan_stopped(struct kgc_thread *thread, struct kgc_stacks *stacks,
				 const struct kgc_snapshot *snapshot)
{
	struct kgc_root_scan scan;
	int err;

	kgc_root_scan_begin(&scan, stacks->roots);
	if (!snapshot->in_syscall)
		kgc_root_scan_interrupted(&scan, snapshot->words, snapshot->nr_general);
	kgc_root_scan_words(&scan, 0, snapshot->words, snapshot->nr_general);
	err = scan_stacks(&scan, thread, stacks, snapshot->sp, snapshot->signal_stack_end);
	return kgc_root_scan_end(&scan, err);
}

bool kgc_thread_scan_roots(struct kgc_thread *thread, struct kgc_stacks *stacks,
			   struct kgc_snapshot *snapshot, bool insist)
{
	int err;

	if (!kgc_task_snapshot_begin(thread->task, snapshot, insist))
		return false;
	kgc_delay_point(KGC_PER_STEP);
	/* The roots of a snapshot that is then refused only keep some garbage. */
	err = scan_aside(stacks, snapshot) ?: scan_stopped(thread, stacks, snapshot);
	if (!kgc_task_snapshot_end(thread->task, snapshot) || kgc_stacks_check(stacks, err))
		return false;
	kgc_stacks_stamp_entered(stacks, thread);
	return true;
}
