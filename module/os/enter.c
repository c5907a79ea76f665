// SPDX-License-Identifier: GPL-2.0
/*
 * Entering a heap's pages in its owner's page tables, with vm_insert_pages().
 *
 * A huge page can be entered only by a fault, and the kernel miscounts one in the
 * kind of mapping that vm_insert_pages() needs. So a heap that may have any gets all of
 * its pages by faults.
 */
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>

#include "os/compat.h"
#include "os/pages.h"
#include "os/process.h"

#define ENTER_PAGES	64

void kgc_memory_set_address(struct kgc_memory *memory, unsigned long address)
{
	WRITE_ONCE(memory->address, address);
}

static pgoff_t batch_end(struct vm_area_struct *vma, pgoff_t index, pgoff_t end)
{
	return min3(end, index + ENTER_PAGES, vma->vm_pgoff + vma_pages(vma));
}

/* Enters the pages that exist among up to ENTER_PAGES from @index. */
static int enter_pages(struct kgc_memory *memory, struct vm_area_struct *vma, pgoff_t index,
		       pgoff_t end)
{
	struct page *pages[ENTER_PAGES];

	lockdep_assert_held(&memory->lock);
	end = batch_end(vma, index, end);
	while (index < end) {
		unsigned long count = 0, left;
		int err = 0;

		for (; index + count < end; count++) {
			pages[count] = xa_load(&memory->pages, index + count);
			if (!pages[count])
				break;
		}
		left = count;
		if (count)
			err = vm_insert_pages(vma, vma->vm_start +
					      (index - vma->vm_pgoff) * PAGE_SIZE, pages, &left);
		kgc_publish_rss(vma->vm_mm);
		if (err && err != -EBUSY)
			return err;
		/* What comes next is a hole, a page that is there already, or the end. */
		index += count - left + 1;
	}
	return 0;
}

static vm_fault_t return_page(struct kgc_memory *memory, struct vm_fault *vmf)
{
	struct page *page;
	bool poisoned;

	down_read(&memory->lock);
	page = xa_load(&memory->pages, vmf->pgoff);
	if (page)
		get_page(page);
	up_read(&memory->lock);
	if (!page)
		return VM_FAULT_SIGBUS;

	if (folio_lock_killable(page_folio(page))) {
		put_page(page);
		return VM_FAULT_SIGBUS;
	}
	/* The kernel's own handling of that takes the page for one of the page cache. */
	poisoned = PageHWPoison(page);
	if (!poisoned && xa_load(&memory->pages, vmf->pgoff) == page) {
		vmf->page = page;
		return VM_FAULT_LOCKED;
	}
	unlock_page(page);
	put_page(page);
	return poisoned ? VM_FAULT_HWPOISON : VM_FAULT_NOPAGE;
}

vm_fault_t kgc_memory_fault(struct kgc_memory *memory, struct vm_fault *vmf)
{
	pgoff_t first = max(round_down(vmf->pgoff, ENTER_PAGES), vmf->vma->vm_pgoff);
	int err = -EFAULT;

	if (!(vmf->vma->vm_flags & VM_MIXEDMAP))
		return return_page(memory, vmf);
	down_read(&memory->lock);
	if (xa_load(&memory->pages, vmf->pgoff))
		err = enter_pages(memory, vmf->vma, first, ULONG_MAX);
	up_read(&memory->lock);
	return err ? vmf_error(err) : VM_FAULT_NOPAGE;
}

/* Up to ENTER_PAGES from @index. Returns whether it went well. */
static bool enter_batch(struct kgc_memory *memory, struct vm_area_struct *vma, pgoff_t index,
			pgoff_t end)
{
	unsigned long address = vma->vm_start + (index - vma->vm_pgoff) * PAGE_SIZE;
	bool entered;

	/* A mapping that reports writes gets its pages read-only, unless a write asks for them. */
	if (!(vma->vm_flags & VM_MIXEDMAP) || memory->shareable) {
		entered = kgc_get_user_pages_remote(vma->vm_mm, address,
						    batch_end(vma, index, end) - index,
						    memory->shareable ? FOLL_WRITE : 0, NULL,
						    NULL) > 0;
		kgc_publish_rss(vma->vm_mm);
		return entered;
	}
	down_read(&memory->lock);
	entered = !enter_pages(memory, vma, index, end);
	up_read(&memory->lock);
	return entered;
}

static void enter_in(struct mm_struct *mm, struct kgc_memory *memory, pgoff_t index, pgoff_t end)
{
	unsigned long address = READ_ONCE(memory->address);
	struct vm_area_struct *vma;
	unsigned int flags;
	bool more = true;

	if (!address || !mmget_not_zero(mm))
		return;
	/* A page table must not be what wakes the OOM killer. Its pages are paid for already. */
	flags = memalloc_noreclaim_save();
	for (; more && index < end && mmap_read_trylock(mm); index += ENTER_PAGES) {
		vma = vma_lookup(mm, address + index * PAGE_SIZE);
		more = vma && vma->vm_file &&
		       vma->vm_start - vma->vm_pgoff * PAGE_SIZE == address &&
		       vma->vm_file->f_mapping == memory->owner->inode->i_mapping &&
		       enter_batch(memory, vma, index, end);
		mmap_read_unlock(mm);
		cond_resched();
	}
	memalloc_noreclaim_restore(flags);
	mmput(mm);
}

/* The other members of a shared heap take faults. */
void kgc_memory_enter_early(struct kgc_memory *memory, pgoff_t index, pgoff_t end)
{
	struct mm_struct *mm = kgc_owner_grab_mm(memory->owner);

	if (!mm)
		return;
	enter_in(mm, memory, index, end);
	mmdrop(mm);
}
