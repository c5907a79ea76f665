// SPDX-License-Identifier: GPL-2.0
/*
 * Reading the owner's stacks, from any thread, without making them grow.
 */
#include <linux/highmem.h>

#include "os/compat.h"
#include "os/process.h"

#define BATCH_PAGES	16

struct scan {
	struct mm_struct *mm;
	u64 at;
	u64 end;
	bool one_mapping;
	struct page *pages[BATCH_PAGES];
};

static unsigned long pages_until(const struct scan *scan, u64 end)
{
	return min_t(u64, DIV_ROUND_UP(end - (scan->at & PAGE_MASK), PAGE_SIZE), BATCH_PAGES);
}

/* Moves the scan to readable memory, and returns the end of that; 0 if there is no more. */
static u64 find_readable(struct scan *scan)
{
	struct vm_area_struct *vma = find_vma(scan->mm, scan->at);

	if (!vma || vma->vm_start >= scan->end || (scan->one_mapping && vma->vm_start > scan->at)) {
		scan->at = scan->end;
		return 0;
	}
	if (scan->one_mapping)
		scan->end = min_t(u64, scan->end, vma->vm_end);
	if (!(vma->vm_flags & VM_READ) || (vma->vm_flags & VM_SPECIAL)) {
		scan->at = vma->vm_end;
		return 0;
	}
	scan->at = max_t(u64, scan->at, vma->vm_start);
	return min_t(u64, scan->end, vma->vm_end);
}

/* Returns how many pages it holds from scan->at on, 0 if it moved that instead, or an error. */
static long get_pages(struct scan *scan)
{
	int locked = 1;
	long got = 0;
	u64 end;

	/* A thread that answers for itself need not wait for another's mmap(). */
	if (current->mm == scan->mm && !scan->one_mapping)
		got = get_user_pages_fast_only(scan->at & PAGE_MASK, pages_until(scan, scan->end),
					       0, scan->pages);
	if (got > 0)
		return got;

	if (mmap_read_lock_killable(scan->mm))
		return -EINTR;
	end = find_readable(scan);
	/* FOLL_DUMP refuses pages that were never touched, and swaps in the others. */
	got = end ? kgc_get_user_pages_remote(scan->mm, scan->at & PAGE_MASK,
					      pages_until(scan, end), FOLL_DUMP, scan->pages,
					      &locked) : 0;
	if (locked)
		mmap_read_unlock(scan->mm);
	if (got == -EFAULT || got == -EHWPOISON) {
		scan->at = (scan->at & PAGE_MASK) + PAGE_SIZE;
		return 0;
	}
	return end && !got ? -EAGAIN : got;
}

int kgc_owner_scan(struct kgc_owner *owner, u64 start, u64 end, bool one_mapping,
		   void (*fn)(void *arg, const u64 *words, size_t count), void *arg)
{
	struct scan scan = {
		.mm = owner->mm,
		.at = start,
		.end = min_t(u64, end, TASK_SIZE_MAX),
		.one_mapping = one_mapping,
	};
	long i, got = 0;

	if (!mmget_not_zero(scan.mm))
		return 0;
	while (scan.at < scan.end && got >= 0) {
		got = fatal_signal_pending(current) ? -EINTR : get_pages(&scan);
		for (i = 0; i < got; i++) {
			size_t bytes = min_t(u64, scan.end - scan.at,
					     PAGE_SIZE - offset_in_page(scan.at));
			void *view = kmap_local_page(scan.pages[i]);

			fn(arg, view + offset_in_page(scan.at), bytes / sizeof(u64));
			kunmap_local(view);
			put_page(scan.pages[i]);
			scan.at += bytes;
		}
		cond_resched();
	}
	mmput(scan.mm);
	if (got >= 0)
		return 0;
	return fatal_signal_pending(current) ? -EINTR : -ENOMEM;
}
