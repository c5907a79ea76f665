// SPDX-License-Identifier: GPL-2.0
/*
 * Reading the owner's stacks, from any thread, without making them grow.
 *
 * Only memory that holds nothing is passed over: a hole, a page that was never touched,
 * and a page on which the owner itself would get a signal.
 */
#include <linux/highmem.h>
#include <linux/hugetlb_inline.h>
#include <linux/magic.h>

#include "os/compat.h"
#include "os/process.h"

#define BATCH_PAGES	16

struct scan {
	struct mm_struct *mm;
	u64 at;
	u64 end;
	enum kgc_scan_mode mode;
	struct page *pages[BATCH_PAGES];
};

static unsigned long pages_until(const struct scan *scan, u64 end)
{
	return min_t(u64, DIV_ROUND_UP(end - (scan->at & PAGE_MASK), PAGE_SIZE), BATCH_PAGES);
}

static long skip_to(struct scan *scan, u64 address)
{
	scan->at = address;
	return 0;
}

/* Device memory and memfd_secret() have no pages that the kernel may read. */
static bool has_readable_pages(struct vm_area_struct *vma)
{
	if (vma->vm_file && file_inode(vma->vm_file)->i_sb->s_magic == SECRETMEM_MAGIC)
		return false;
	return (vma->vm_flags & VM_MAYREAD) &&
	       (!(vma->vm_flags & VM_SPECIAL) || is_vm_hugetlb_page(vma));
}

/* For anonymous memory, whose upper tables stay while the mmap lock is held. */
static pmd_t read_pmd(struct mm_struct *mm, unsigned long address)
{
	pgd_t *pgd = pgd_offset(mm, address);
	p4d_t *p4d = pgd_none(READ_ONCE(*pgd)) ? NULL : p4d_offset(pgd, address);
	pud_t *pud = !p4d || p4d_none(READ_ONCE(*p4d)) ? NULL : pud_offset(p4d, address);

	return !pud || pud_none(READ_ONCE(*pud)) ? __pmd(0) : READ_ONCE(*pmd_offset(pud, address));
}

static long get_pages_locked(struct scan *scan, int *locked)
{
	struct vm_area_struct *vma = find_vma(scan->mm, scan->at);
	/* The owner may have protected memory that holds pointers. */
	unsigned int flags = scan->mode == KGC_SCAN_ALL ? FOLL_FORCE : 0;
	long got;
	u64 end;

	if (!vma || (scan->mode == KGC_SCAN_ONE_MAPPING && vma->vm_start > scan->at))
		return skip_to(scan, scan->end);
	if (vma->vm_start > scan->at)
		return skip_to(scan, vma->vm_start);
	end = min_t(u64, scan->end, vma->vm_end);
	if (scan->mode == KGC_SCAN_ONE_MAPPING)
		scan->end = end;
	if (!has_readable_pages(vma))
		return flags && (vma->vm_flags & VM_MAYWRITE) ? -EFAULT : skip_to(scan, end);
	if (!flags && !(vma->vm_flags & VM_READ))
		return skip_to(scan, end);

	/*
	 * FOLL_DUMP refuses pages that were never touched, instead of mapping them. But it
	 * also refuses a huge page that is migrating or marked for NUMA balancing, so it is
	 * used only under a page table, which cannot be collapsed while this lock is held.
	 */
	if (vma_is_anonymous(vma)) {
		pmd_t pmd = read_pmd(scan->mm, scan->at);

		end = pmd_addr_end(scan->at, end);
		if (pmd_none(pmd))
			return skip_to(scan, end);
		if (pmd_present(pmd) && !pmd_leaf(pmd))
			flags |= FOLL_DUMP;
	}
	got = kgc_get_user_pages_remote(scan->mm, scan->at & PAGE_MASK, pages_until(scan, end),
					flags, scan->pages, locked);
	/* If the lock was dropped meanwhile, the refusal may have been for another reason. */
	if (got == -EFAULT && (flags & FOLL_DUMP) && !*locked)
		return -EAGAIN;
	if (got == -EFAULT || got == -EHWPOISON)
		return skip_to(scan, (scan->at & PAGE_MASK) + PAGE_SIZE);
	return got ?: -EAGAIN;
}

/* Returns how many pages it holds from scan->at on, 0 if it moved that instead, or an error. */
static long get_pages(struct scan *scan)
{
	int locked = 1;
	long got = 0;

	/* A thread that answers for itself need not wait for another's mmap(). */
	if (current->mm == scan->mm && scan->mode != KGC_SCAN_ONE_MAPPING)
		got = get_user_pages_fast_only(scan->at & PAGE_MASK, pages_until(scan, scan->end),
					       0, scan->pages);
	if (got > 0)
		return got;

	if (mmap_read_lock_killable(scan->mm))
		return -EINTR;
	got = get_pages_locked(scan, &locked);
	if (locked)
		mmap_read_unlock(scan->mm);
	return got;
}

int kgc_process_scan(struct kgc_process *process, u64 start, u64 end, enum kgc_scan_mode mode,
		     kgc_words_fn *fn, void *arg)
{
	struct scan scan = {
		.mm = READ_ONCE(process->mm),
		.at = start,
		.end = min_t(u64, end, TASK_SIZE_MAX),
		.mode = mode,
	};
	long i, got = 0;

	if (!scan.mm || !mmget_not_zero(scan.mm))
		return 0;
	while (scan.at < scan.end && got >= 0) {
		got = fatal_signal_pending(current) ? -EINTR : get_pages(&scan);
		for (i = 0; i < got; i++) {
			size_t bytes = min_t(u64, scan.end - scan.at,
					     PAGE_SIZE - offset_in_page(scan.at));
			void *view = kmap_local_page(scan.pages[i]);

			fn(arg, scan.at, view + offset_in_page(scan.at), bytes / sizeof(u64));
			kunmap_local(view);
			put_page(scan.pages[i]);
			scan.at += bytes;
		}
		cond_resched();
	}
	mmput(scan.mm);
	if (got >= 0 || got == -EFAULT)
		return min(got, 0L);
	return fatal_signal_pending(current) ? -EINTR : -ENOMEM;
}

int kgc_process_follow_stack(struct kgc_process *process, u64 *start)
{
	struct vm_area_struct *vma;
	int err;

	if (!mmget_not_zero(process->mm))
		return 0;
	err = mmap_read_lock_killable(process->mm);
	if (!err) {
		/* Advice or mlock() may have split the stack into several mappings. */
		while ((vma = vma_lookup(process->mm, *start - 1)) &&
		       (vma->vm_flags & VM_GROWSDOWN))
			*start = vma->vm_start;
		mmap_read_unlock(process->mm);
	}
	mmput(process->mm);
	return err;
}
