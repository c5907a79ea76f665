// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/slab.h>

#include "mutator/conservative.h"
#include "mutator/thread_roots.h"
#include "mutator/thread_stacks.h"

static int scan_stacks(struct kgc_root_scan *scan, struct kgc_thread *thread,
		       struct kgc_stacks *stacks, u64 sp, u64 signal_stack_end)
{
	int got;

	kgc_root_scan_words(scan, 0, &thread->block->handed, 1);
	kgc_root_scan_words(scan, 0, thread->block->handed_batch, KGC_THREAD_HANDED);
	got = kgc_stacks_read_thread(stacks, thread, sp, signal_stack_end, kgc_root_scan_words,
				     scan);
	return min(got, 0);
}

int kgc_thread_scan_own_roots(struct kgc_thread *thread, struct kgc_stacks *stacks)
{
	struct kgc_root_scan scan;
	u64 sp, signal_stack_end;
	int err;

	kgc_root_scan_begin(&scan, stacks->roots, stacks->process, thread->number);
	sp = kgc_task_scan_current(kgc_root_scan_words, &scan, &signal_stack_end);
	err = kgc_root_scan_end(&scan, scan_stacks(&scan, thread, stacks, sp, signal_stack_end));
	if (!err)
		kgc_stacks_stamp_entered(stacks, thread);
	return kgc_stacks_check(stacks, err);
}

/* A signal frame that is being built or restored is no part of the stack yet, or any more. */
static int scan_frames(struct kgc_root_scan *scan, const struct kgc_snapshot *snapshot)
{
	const struct kgc_stack_used *frame = snapshot->frames;
	int err = 0;

	for (; frame < snapshot->frames + ARRAY_SIZE(snapshot->frames) && !err; frame++)
		err = kgc_process_scan(scan->process, ALIGN_DOWN(frame->start, KGC_WORD_BYTES),
				       ALIGN_DOWN(frame->end, KGC_WORD_BYTES), KGC_SCAN_READABLE,
				       kgc_root_scan_words, scan);
	return err;
}

/**
 * struct attempt - one scan of another thread
 * @insist: Take its CPU if need be.
 * @found: Where the roots go.
 * @backlog: See &struct kgc_root_scan. With one, the thread need not stand still for as long.
 * @overflowed: Some roots could not be put in @found.
 */
struct attempt {
	bool insist;
	struct kgc_worklist *found;
	u64 *backlog;
	bool overflowed;
};

/* Each part has a scan of its own, so that the general registers are next to the stack. */
static void begin_part(struct kgc_root_scan *scan, struct kgc_thread *thread,
		       struct kgc_stacks *stacks, const struct attempt *attempt)
{
	kgc_root_scan_begin(scan, stacks->roots, stacks->process, thread->number);
	scan->found = attempt->found;
}

static int end_part(struct kgc_root_scan *scan, struct attempt *attempt, int err)
{
	err = kgc_root_scan_end(scan, err);
	attempt->overflowed |= scan->overflowed;
	return err;
}

/* Fails with -EAGAIN if the thread did not stand still. */
static int try_to_scan(struct kgc_thread *thread, struct kgc_stacks *stacks,
		       struct kgc_snapshot *snapshot, struct attempt *attempt)
{
	struct kgc_root_scan scan;
	int err;

	if (!kgc_task_snapshot_begin(thread->task, snapshot, attempt->insist))
		return -EAGAIN;
	kgc_delay_point(KGC_PER_STEP);
	begin_part(&scan, thread, stacks, attempt);
	err = end_part(&scan, attempt, scan_frames(&scan, snapshot));

	begin_part(&scan, thread, stacks, attempt);
	scan.backlog = attempt->backlog;
	if (!snapshot->in_syscall)
		kgc_root_scan_interrupted(&scan, snapshot->words, snapshot->nr_general);
	kgc_root_scan_words(&scan, 0, snapshot->words, snapshot->nr_general);
	err = err ?: scan_stacks(&scan, thread, stacks, snapshot->sp, snapshot->signal_stack_end);
	if (!kgc_task_snapshot_end(thread->task, snapshot))
		return end_part(&scan, attempt, -EAGAIN);
	kgc_root_scan_backlog(&scan);
	err = end_part(&scan, attempt, err);

	/* The vector registers. */
	begin_part(&scan, thread, stacks, attempt);
	kgc_root_scan_words(&scan, 0, snapshot->words, snapshot->nr_words);
	return kgc_stacks_check(stacks, end_part(&scan, attempt, err));
}

/* Takes over @found, unless the threads together would then have saved too much. */
static void save_roots(struct kgc_thread *thread, struct kgc_roots *roots,
		       struct kgc_worklist *found)
{
	atomic_long_t *total = &thread->threads->saved_bytes;
	size_t bytes = kgc_worklist_bytes(found);

	if (atomic_long_read(total) + bytes > kgc_roots_max_bytes(roots))
		return;
	atomic_long_add(bytes, total);
	kgc_worklist_pour(&thread->saved_roots, found);
	thread->saved_at = roots->sweeps + 1;
}

static bool scan_and_save(struct kgc_thread *thread, struct kgc_stacks *stacks,
			  struct kgc_snapshot *snapshot, bool insist)
{
	bool has_saved = thread->saved_at == stacks->roots->sweeps + 1;
	struct kgc_worklist found;
	struct attempt attempt = { insist && !has_saved, &found };
	int err;

	kgc_worklist_init(&found);
	if (!has_saved)
		attempt.backlog = kvmalloc_array(KGC_BACKLOG_WORDS, sizeof(u64), KGC_GFP_QUIET);
	err = try_to_scan(thread, stacks, snapshot, &attempt);
	kvfree(attempt.backlog);
	if (!err) {
		kgc_roots_note_all(stacks->roots, &found);
		kgc_thread_drop_saved_roots(thread);
		if (!attempt.overflowed)
			save_roots(thread, stacks->roots, &found);
	} else if (has_saved) {
		kgc_roots_note_all(stacks->roots, &thread->saved_roots);
	}
	kgc_worklist_empty(&stacks->heap->chunks, &found);
	return !err || has_saved;
}

bool kgc_thread_scan_roots(struct kgc_thread *thread, struct kgc_stacks *stacks,
			   struct kgc_snapshot *snapshot, bool insist, bool save)
{
	lockdep_assert_held(&thread->lock);
	if (save || thread->saved_at) {
		if (!scan_and_save(thread, stacks, snapshot, insist))
			return false;
	} else {
		/* The roots of a snapshot that is then refused only keep some garbage. */
		if (try_to_scan(thread, stacks, snapshot,
				&(struct attempt){ insist, &stacks->roots->noted }))
			return false;
	}
	kgc_stacks_stamp_entered(stacks, thread);
	return true;
}
