// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "mutator/conservative.h"
#include "mutator/thread_stacks.h"
#include "mutator/unborn.h"
#include "os/task.h"

static void keep_words(void *arg, u64 address, const u64 *words, size_t count)
{
	struct kgc_thread *heir = arg;
	struct kgc_threads *threads = heir->threads;
	size_t most = kgc_roots_max_bytes(heir->member->members->roots);

	most -= min_t(size_t, most, atomic_long_read(&threads->saved_bytes));
	heir->has_words = heir->has_words &&
			  kgc_worklist_add(&threads->heap->chunks, &heir->saved_roots, words, count,
					   most) == count;
}

void kgc_unborn_keep_words(struct kgc_thread *heir, struct kgc_thread *thread)
{
	struct kgc_stacks *stacks = &thread->member->stacks;
	u64 sp, signal_stack_end;

	lockdep_assert_held(&thread->lock);
	heir->has_words = true;
	sp = kgc_task_scan_current(keep_words, heir, &signal_stack_end);
	if (kgc_stacks_read_thread(stacks, thread, sp, signal_stack_end, keep_words, heir) < 0 ||
	    kgc_stacks_read_all(stacks, keep_words, heir))
		heir->has_words = false;
	atomic_long_add(kgc_worklist_bytes(&heir->saved_roots), &heir->threads->saved_bytes);
	if (!heir->has_words)
		kgc_thread_drop_saved_roots(heir);
}

static void scan_words(void *scan, const u64 *words, size_t count)
{
	kgc_root_scan_words(scan, 0, words, count);
}

bool kgc_unborn_note_roots(struct kgc_thread *heir)
{
	struct kgc_member *member = heir->member;
	struct kgc_root_scan scan;

	lockdep_assert_held(&heir->lock);
	if (!heir->has_words)
		return false;
	kgc_root_scan_begin(&scan, member->members->roots, member->process, heir->number);
	kgc_worklist_read(&heir->saved_roots, scan_words, &scan);
	return !kgc_root_scan_end(&scan, 0);
}
