// SPDX-License-Identifier: GPL-2.0
/*
 * The pages are the module's own, and charged to the owner's cgroup. They are freed
 * by put_page(), so I/O that still holds one comes to no harm.
 */
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/xarray.h>

#include "os/lent.h"
#include "os/pages.h"
#include "os/pressure.h"
#include "os/process.h"
#include "os/quota.h"

/* Contiguous pages need no vmap(), but are not worth any reclaim. */
#define GFP_CONTIGUOUS		(GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN | __GFP_ZERO)
#define MAX_CONTIGUOUS_BYTES	SZ_1M

#define GFP_SINGLE		(KGC_GFP_MAY_FAIL | __GFP_ZERO)

/* A huge page has to go in one batch. */
#define REMOVE_PAGES		(KGC_HUGE_BYTES / PAGE_SIZE)

struct kgc_memory *kgc_memory_create(struct kgc_owner *owner, size_t size, size_t align)
{
	struct kgc_memory *memory = kzalloc(sizeof(*memory), GFP_KERNEL_ACCOUNT);

	if (!memory)
		return NULL;
	memory->sink = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	if (!memory->sink) {
		kfree(memory);
		return NULL;
	}
	memory->owner = owner;
	xa_init_flags(&memory->pages, XA_FLAGS_ACCOUNT);
	init_rwsem(&memory->lock);
	i_size_write(owner->inode, size);
	return memory;
}

struct kgc_memory *kgc_memory_create_copy(struct kgc_owner *owner, struct kgc_memory *from)
{
	struct kgc_memory *memory = kgc_memory_create(owner, i_size_read(from->owner->inode), 0);

	if (!memory || !kgc_share_join(memory, from))
		return memory;
	kgc_memory_destroy(memory);
	return NULL;
}

struct kgc_memory *kgc_memory_wake(struct kgc_memory *memory)
{
	return memory;
}

bool kgc_memory_holds(struct kgc_memory *memory, pgoff_t first, pgoff_t end)
{
	return xa_find(&memory->pages, &first, end - 1, XA_PRESENT);
}

/*
 * Frees the pages in [@first, @end), except those with a bit in @keep, if that is given.
 * A huge page is a range of its own.
 */
static void remove_pages(struct kgc_memory *memory, pgoff_t first, pgoff_t end,
			 const unsigned long *keep)
{
	pgoff_t index = first;

	kgc_share_drop(memory, first, end, keep);
	while (index < end) {
		pgoff_t start = index, stop = min(end, index + REMOVE_PAGES);
		struct page *page, *next;
		unsigned long count = 0;
		LIST_HEAD(removed);

		down_write(&memory->lock);
		for (; index < stop && !(keep && test_bit(index - first, keep)); index++) {
			page = xa_erase(&memory->pages, index);
			if (page && !PageTail(page))
				list_add(&page->lru, &removed);
		}
		up_write(&memory->lock);
		if (index == start) {
			index++;
			continue;
		}

		list_for_each_entry(page, &removed, lru) {
			/* Waits for a fault that has found it and is about to enter it. */
			lock_page(page);
			unlock_page(page);
		}
		kgc_pages_unmap(memory, start, index);
		list_for_each_entry_safe(page, next, &removed, lru) {
			list_del(&page->lru);
			kgc_page_displace(page_folio(page));
			if (kgc_lent_keep(memory->owner->quota, page))
				continue;
			count += compound_nr(page);
			put_page(page);
		}
		kgc_quota_uncharge(memory->owner->quota, KGC_RESOURCE_BYTES, count * PAGE_SIZE);
		cond_resched();
	}
}

static void unmap_view(void *view)
{
	if (is_vmalloc_addr(view))
		vunmap(view);
}

/* Takes over the pages of @block, if given. Returns how many it added. */
static unsigned long fill_pages(struct kgc_memory *memory, pgoff_t first, unsigned long count,
				void *block)
{
	unsigned long done, i;

	for (done = 0; done < count && !fatal_signal_pending(current); done++) {
		struct page *page = block ? virt_to_page(block + done * PAGE_SIZE) :
			alloc_page(kgc_pressure_range_gfp(GFP_SINGLE, count - done));

		if (!page)
			break;
		kgc_page_place(memory, page_folio(page), first + done);
		if (xa_err(xa_store(&memory->pages, first + done, page, KGC_GFP_QUIET))) {
			kgc_page_displace(page_folio(page));
			if (!block)
				put_page(page);
			break;
		}
		cond_resched();
	}
	for (i = done; block && i < count; i++)
		put_page(virt_to_page(block + i * PAGE_SIZE));
	return done;
}

void *kgc_memory_commit(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	struct kgc_quota *quota = memory->owner->quota;
	unsigned long count = size >> PAGE_SHIFT;
	pgoff_t first = offset >> PAGE_SHIFT;
	void *view = NULL;
	unsigned long done;

	if (!kgc_quota_charge(quota, KGC_RESOURCE_BYTES, size))
		return NULL;
	if (size <= MAX_CONTIGUOUS_BYTES)
		view = alloc_pages_exact(size, kgc_pressure_range_gfp(GFP_CONTIGUOUS, count));
	done = fill_pages(memory, first, count, view);
	if (done == count && !view)
		view = count == 1 ? page_address(xa_load(&memory->pages, first)) :
				    kgc_pages_view(memory, first, count, NULL);
	if (done < count || !view) {
		kgc_quota_uncharge(quota, KGC_RESOURCE_BYTES, (count - done) * PAGE_SIZE);
		remove_pages(memory, first, first + done, NULL);
		return NULL;
	}
	kgc_memory_enter_early(memory, first, first + count);
	return view;
}

void kgc_memory_release(struct kgc_memory *memory, unsigned long offset, size_t size, void *view)
{
	unmap_view(view);
	remove_pages(memory, offset >> PAGE_SHIFT, (offset + size) >> PAGE_SHIFT, NULL);
}

void kgc_memory_destroy(struct kgc_memory *memory)
{
	pgoff_t index = 0;

	/* A copy may have ranges that were never claimed. */
	while (memory->siblings && xa_find(&memory->pages, &index, ULONG_MAX, XA_PRESENT))
		remove_pages(memory, index, index + REMOVE_PAGES, NULL);
	WARN_ON_ONCE(kgc_memory_holds(memory, 0, ULONG_MAX));
	kgc_share_leave(memory);
	/* A store that failed may have left empty nodes. */
	xa_destroy(&memory->pages);
	put_page(memory->sink);
	kfree(memory);
}

void *kgc_memory_punch(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
		       const unsigned long *keep)
{
	void *new_view = kgc_pages_view(memory, offset >> PAGE_SHIFT, size >> PAGE_SHIFT, keep);

	if (!new_view)
		return NULL;
	unmap_view(view);
	remove_pages(memory, offset >> PAGE_SHIFT, (offset + size) >> PAGE_SHIFT, keep);
	return new_view;
}

/* Adds the pages that are missing, and sets the bit in @had of each that was there. */
static bool fill_holes(struct kgc_memory *memory, pgoff_t first, unsigned long count,
		       unsigned long *had)
{
	struct kgc_quota *quota = memory->owner->quota;
	unsigned long i;

	for (i = 0; i < count; i++)
		__assign_bit(i, had, xa_load(&memory->pages, first + i));
	for_each_clear_bit(i, had, count) {
		if (!kgc_quota_charge(quota, KGC_RESOURCE_BYTES, PAGE_SIZE))
			return false;
		if (!fill_pages(memory, first + i, 1, NULL)) {
			kgc_quota_uncharge(quota, KGC_RESOURCE_BYTES, PAGE_SIZE);
			return false;
		}
	}
	return true;
}

void *kgc_memory_recommit(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
			  size_t new_size)
{
	unsigned long count = new_size >> PAGE_SHIFT;
	unsigned long *had = bitmap_zalloc(count, KGC_GFP_QUIET);
	pgoff_t first = offset >> PAGE_SHIFT;
	void *new_view = NULL;

	if (!had)
		return NULL;
	if (fill_holes(memory, first, count, had))
		new_view = kgc_pages_view(memory, first, count, NULL);
	if (new_view) {
		unmap_view(view);
		remove_pages(memory, first + count, (offset + size) >> PAGE_SHIFT, NULL);
		kgc_memory_enter_early(memory, first + find_first_zero_bit(had, count),
				       first + count);
	} else {
		remove_pages(memory, first, first + count, had);
	}
	bitmap_free(had);
	return new_view;
}
