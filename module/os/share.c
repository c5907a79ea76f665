// SPDX-License-Identifier: GPL-2.0
/*
 * Pages that a heap shares with the copies that its forked children have.
 *
 * A shared page has a mark in each memory that has it, and is mapped read-only. The parent's
 * collector has views of its pages, so the parent keeps a page when it writes, and the children
 * get a copy to share among themselves. A child has no view until it has claimed a range, so it
 * takes a copy when it writes. Each memory is charged for all of its pages, shared or not.
 *
 * A family's lock comes before that of any of its memories.
 */
#include <linux/highmem.h>
#include <linux/kref.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "os/lent.h"
#include "os/memory.h"
#include "os/pages.h"
#include "os/pressure.h"
#include "os/process.h"
#include "os/quota.h"

#define LENT		XA_MARK_1
#define BORROWED	XA_MARK_2

/* This many pages are shared at a time, which bounds how long a fault waits. */
#define BATCH_PAGES	512

/**
 * struct kgc_family - a memory and its copies
 * @ref: One for each of them.
 * @lock: Guards the rest, and their marked pages.
 * @parent: NULL once it is gone.
 * @children: The copies.
 * @nofs: What the holder of @lock restores, if it took that to copy pages.
 */
struct kgc_family {
	struct kref ref;
	struct mutex lock;	/* see above */
	struct kgc_memory *parent;
	struct list_head children;
	unsigned int nofs;
};

#define for_each_marked(memory, index, page, first, end, mark) \
	for (index = (first); index < (end) && \
	     (page = xa_find(&(memory)->pages, &index, (end) - 1, mark)); index++)

static void free_family(struct kref *ref)
{
	kfree(container_of(ref, struct kgc_family, ref));
}

static struct kgc_family *family_of(struct kgc_memory *parent)
{
	struct kgc_family *family = READ_ONCE(parent->children);

	if (family)
		return family;
	family = kzalloc(sizeof(*family), GFP_KERNEL_ACCOUNT);
	if (!family)
		return NULL;
	kref_init(&family->ref);
	mutex_init(&family->lock);
	INIT_LIST_HEAD(&family->children);
	family->parent = parent;
	if (cmpxchg(&parent->children, NULL, family))
		kfree(family);
	return READ_ONCE(parent->children);
}

int kgc_share_join(struct kgc_memory *child, struct kgc_memory *parent)
{
	struct kgc_family *family = family_of(parent);

	if (!family)
		return -ENOMEM;
	kref_get(&family->ref);
	child->siblings = family;
	mutex_lock(&family->lock);
	list_add(&child->link, &family->children);
	mutex_unlock(&family->lock);
	return 0;
}

void kgc_share_leave(struct kgc_memory *memory)
{
	if (memory->siblings) {
		mutex_lock(&memory->siblings->lock);
		list_del(&memory->link);
		mutex_unlock(&memory->siblings->lock);
		kref_put(&memory->siblings->ref, free_family);
	}
	if (memory->children) {
		mutex_lock(&memory->children->lock);
		memory->children->parent = NULL;
		mutex_unlock(&memory->children->lock);
		kref_put(&memory->children->ref, free_family);
	}
}

/* Reclaim waits for the heaps' drivers, which may want this lock, unless it is told not to. */
static int lock_to_copy(struct kgc_family *family, bool killable)
{
	if (!killable)
		mutex_lock(&family->lock);
	else if (mutex_lock_killable(&family->lock))
		return -EINTR;
	family->nofs = memalloc_nofs_save();
	return 0;
}

static void unlock_after_copy(struct kgc_family *family)
{
	memalloc_nofs_restore(family->nofs);
	mutex_unlock(&family->lock);
}

static struct page *duplicate(struct page *page)
{
	struct page *copy = alloc_page(KGC_GFP_QUIET);

	if (copy)
		copy_highpage(copy, page);
	return copy;
}

static int add_copied(struct kgc_memory *to, pgoff_t index, struct page *page)
{
	struct page *copy = duplicate(page);

	if (!copy)
		return -ENOMEM;
	if (xa_insert(&to->pages, index, copy, KGC_GFP_QUIET)) {
		put_page(copy);
		return -ENOMEM;
	}
	kgc_page_place(to, page_folio(copy), index);
	return 0;
}

static int add_shared(struct kgc_memory *to, struct kgc_memory *from, pgoff_t index,
		      struct page *page)
{
	if (xa_insert(&to->pages, index, page, KGC_GFP_QUIET))
		return -ENOMEM;
	get_page(page);
	xa_set_mark(&to->pages, index, BORROWED);
	xa_set_mark(&from->pages, index, LENT);
	return 0;
}

/*
 * The page has just been unmapped, and no fault can enter it. Any other holder may be about to
 * write to it: I/O, or a fault that has found it not to be shared.
 */
static bool can_share(struct kgc_memory *from, pgoff_t index, struct page *page)
{
	return page_ref_count(page) == 1 || xa_get_mark(&from->pages, index, LENT);
}

/*
 * Does what add_shared() does, from page @i of a batch on, but without a walk from the root for
 * each step. Returns the first page that needs copying, or memory that must be waited for.
 */
static unsigned long share_run(struct kgc_memory *to, struct kgc_memory *from, pgoff_t first,
			       unsigned long i, unsigned long count, const unsigned long *keep,
			       unsigned long *added)
{
	XA_STATE(source, &from->pages, first + i);
	XA_STATE(target, &to->pages, first + i);

	lockdep_assert_held(&to->siblings->lock);
	xas_lock(&source);
	xa_lock_nested(&to->pages, SINGLE_DEPTH_NESTING);
	for (; i < count; i++) {
		struct page *page = xas_next(&source);

		if (xas_next(&target))
			break;
		if (!page || (keep && !test_bit(i, keep)))
			continue;
		if (!can_share(from, first + i, page))
			break;
		xas_store(&target, page);
		if (xas_error(&target))
			break;
		get_page(page);
		xas_set_mark(&target, BORROWED);
		xas_set_mark(&source, LENT);
		++*added;
	}
	xa_unlock(&to->pages);
	xas_unlock(&source);
	return i;
}

static int copy_batch(struct kgc_memory *to, struct kgc_memory *from, pgoff_t first,
		      unsigned long count, const unsigned long *keep, bool share)
{
	unsigned long i, added = 0;
	int err = 0;

	if (!kgc_quota_charge(to->owner->quota, KGC_RESOURCE_BYTES, count * PAGE_SIZE))
		return -ENOMEM;
	mutex_lock(&to->siblings->lock);
	down_write(&from->lock);
	if (share)
		kgc_pages_unmap(from, first, first + count);
	for (i = 0; i < count && !err; i++) {
		struct page *page;

		if (share)
			i = share_run(to, from, first, i, count, keep, &added);
		page = i < count ? xa_load(&from->pages, first + i) : NULL;
		if (!page || (keep && !test_bit(i, keep)))
			continue;
		if (share && can_share(from, first + i, page))
			err = add_shared(to, from, first + i, page);
		else
			err = add_copied(to, first + i, page);
		added += !err;
	}
	up_write(&from->lock);
	mutex_unlock(&to->siblings->lock);
	kgc_quota_uncharge(to->owner->quota, KGC_RESOURCE_BYTES, (count - added) * PAGE_SIZE);
	return err;
}

int kgc_memory_copy(struct kgc_memory *to, struct kgc_memory *from, unsigned long offset,
		    size_t size, const unsigned long *keep, bool may_share)
{
	unsigned long done, count = size >> PAGE_SHIFT;
	int err = 0;

	BUILD_BUG_ON(BATCH_PAGES % BITS_PER_LONG);
	for (done = 0; done < count && !err; done += BATCH_PAGES) {
		if (fatal_signal_pending(current))
			return -EINTR;
		err = copy_batch(to, from, (offset >> PAGE_SHIFT) + done,
				 min_t(unsigned long, count - done, BATCH_PAGES),
				 keep ? keep + done / BITS_PER_LONG : NULL,
				 may_share && READ_ONCE(from->shareable));
		cond_resched();
	}
	return err;
}

static bool others_have(struct kgc_family *family, struct kgc_memory *memory, pgoff_t index,
			struct page *page)
{
	struct kgc_memory *child;

	lockdep_assert_held(&family->lock);
	if (family->parent && family->parent != memory &&
	    xa_load(&family->parent->pages, index) == page)
		return true;
	list_for_each_entry(child, &family->children, link)
		if (child != memory && xa_load(&child->pages, index) == page)
			return true;
	return false;
}

/* Gives a child @new in place of the shared @page, or a hole for NULL. */
static void replace(struct kgc_memory *child, pgoff_t index, struct page *page, struct page *new)
{
	if (new)
		get_page(new);
	else
		kgc_quota_uncharge(child->owner->quota, KGC_RESOURCE_BYTES, PAGE_SIZE);
	down_write(&child->lock);
	/* Replacing an entry needs no memory, and keeps its mark. */
	xa_store(&child->pages, index, new, KGC_GFP_QUIET);
	up_write(&child->lock);
	kgc_pages_unmap(child, index, index + 1);
	put_page(page);
}

/* The parent must not suffer for its children, so without memory they lose the page. */
static void take_back(struct kgc_family *family, pgoff_t index, struct page *page)
{
	struct page *copy = NULL;
	struct kgc_memory *child;

	lockdep_assert_held(&family->lock);
	list_for_each_entry(child, &family->children, link) {
		if (xa_load(&child->pages, index) != page)
			continue;
		copy = copy ?: duplicate(page);
		if (!copy)
			kgc_owner_log(child->owner,
				      "no memory for a page that its parent has changed");
		replace(child, index, page, copy);
		cond_resched();
	}
	if (copy)
		put_page(copy);
	xa_clear_mark(&family->parent->pages, index, LENT);
}

/* The family is made before any mark is set, which happens under this lock. */
static struct kgc_family *family_of_marked(struct kgc_memory *parent)
{
	struct kgc_family *family;

	xa_lock(&parent->pages);
	family = READ_ONCE(parent->children);
	xa_unlock(&parent->pages);
	return family;
}

static int unshare(struct kgc_memory *parent, pgoff_t first, pgoff_t end, bool killable)
{
	struct page *page;
	pgoff_t index;

	for_each_marked(parent, index, page, first, end, LENT) {
		struct kgc_family *family = family_of_marked(parent);

		if (lock_to_copy(family, killable))
			return -EINTR;
		if (xa_get_mark(&parent->pages, index, LENT))
			take_back(family, index, xa_load(&parent->pages, index));
		unlock_after_copy(family);
		cond_resched();
	}
	return 0;
}

void kgc_memory_unshare(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	unshare(memory, offset >> PAGE_SHIFT, DIV_ROUND_UP(offset + size, PAGE_SIZE), false);
}

/* A pipe or some I/O of a former holder must not see what the last one goes on to write. */
static bool is_held_elsewhere(struct kgc_memory *child, pgoff_t index, struct page *page,
			      int own_refs)
{
	if (page_ref_count(page) > own_refs)
		kgc_pages_unmap(child, index, index + 1);
	return page_ref_count(page) > own_refs;
}

/* Keeps the caller's reference to a page that no memory has any more, as long as I/O has one. */
static void leave_to_io(struct kgc_quota *quota, struct page *page)
{
	if (kgc_lent_keep(quota, page))
		return;
	kgc_quota_uncharge(quota, KGC_RESOURCE_BYTES, PAGE_SIZE);
	put_page(page);
}

/* Takes over *@spare if it needs a page, or fails with -EAGAIN if that is NULL. */
static int own_locked(struct kgc_memory *child, pgoff_t index, struct page *faulted,
		      struct page **spare)
{
	struct page *mine = *spare, *page = xa_load(&child->pages, index);
	struct kgc_quota *quota = child->owner->quota;
	bool is_last = !others_have(child->siblings, child, index, page);

	if (is_last && !is_held_elsewhere(child, index, page, page == faulted ? 2 : 1)) {
		kgc_page_place(child, page_folio(page), index);
		return 0;
	}
	if (!mine)
		return -EAGAIN;
	if (is_last && !kgc_quota_charge(quota, KGC_RESOURCE_BYTES, PAGE_SIZE))
		return -EDQUOT;
	*spare = NULL;
	copy_highpage(mine, page);
	get_page(page);
	kgc_page_place(child, page_folio(mine), index);
	replace(child, index, page, mine);
	put_page(mine);
	if (is_last)
		leave_to_io(quota, page);
	else
		put_page(page);
	return 0;
}

static int try_to_own(struct kgc_memory *child, pgoff_t index, struct page *faulted,
		      struct page **spare)
{
	int err = 0;

	if (mutex_lock_killable(&child->siblings->lock))
		return -EINTR;
	if (xa_get_mark(&child->pages, index, BORROWED))
		err = own_locked(child, index, faulted, spare);
	if (!err)
		xa_clear_mark(&child->pages, index, BORROWED);
	mutex_unlock(&child->siblings->lock);
	return err;
}

/* Makes the page at @index the child's alone, if it is borrowed. A fault passes what it holds. */
static int own(struct kgc_memory *child, pgoff_t index, struct page *faulted)
{
	struct page *spare = NULL;
	int err;

	if (!xa_get_mark(&child->pages, index, BORROWED))
		return 0;
	err = try_to_own(child, index, faulted, &spare);
	if (err != -EAGAIN)
		return err;
	/* A fault is retried until it succeeds, so it has to be able to wake the OOM killer. */
	spare = alloc_page(faulted ? GFP_KERNEL_ACCOUNT : KGC_GFP_QUIET);
	err = spare ? try_to_own(child, index, faulted, &spare) : -ENOMEM;
	if (spare)
		put_page(spare);
	return err;
}

void *kgc_memory_claim(struct kgc_memory *memory, unsigned long offset, size_t size,
		       size_t committed)
{
	pgoff_t index, first = offset >> PAGE_SHIFT, end = (offset + size) >> PAGE_SHIFT;
	struct page *page;

	for_each_marked(memory, index, page, first, end, XA_PRESENT) {
		if (own(memory, index, NULL))
			return NULL;
		committed -= xa_load(&memory->pages, index) ? PAGE_SIZE : 0;
		cond_resched();
	}
	/* Otherwise a page has been lost. */
	return committed ? NULL : kgc_pages_view(memory, first, end - first, NULL);
}

static void drop(struct kgc_family *family, struct kgc_memory *memory, pgoff_t first, pgoff_t end,
		 const unsigned long *keep, xa_mark_t mark)
{
	pgoff_t index, lowest = end, highest = 0;
	struct page *page;

	if (!family || !xa_marked(&memory->pages, mark))
		return;
	mutex_lock(&family->lock);
	for_each_marked(memory, index, page, first, end, mark) {
		if (keep && test_bit(index - first, keep))
			continue;
		cond_resched();
		if (!others_have(family, memory, index, page)) {
			xa_clear_mark(&memory->pages, index, mark);
			continue;
		}
		down_write(&memory->lock);
		xa_erase(&memory->pages, index);
		up_write(&memory->lock);
		if (mark == LENT)
			kgc_page_displace(page_folio(page));
		put_page(page);
		kgc_quota_uncharge(memory->owner->quota, KGC_RESOURCE_BYTES, PAGE_SIZE);
		lowest = min(lowest, index);
		highest = index;
	}
	/* Before the lock lets the last holder write to them. */
	if (lowest < end)
		kgc_pages_unmap(memory, lowest, highest + 1);
	mutex_unlock(&family->lock);
}

void kgc_share_drop(struct kgc_memory *memory, pgoff_t first, pgoff_t end,
		    const unsigned long *keep)
{
	drop(READ_ONCE(memory->children), memory, first, end, keep, LENT);
	drop(memory->siblings, memory, first, end, keep, BORROWED);
}

bool kgc_memory_borrows(struct kgc_memory *memory)
{
	return xa_marked(&memory->pages, BORROWED);
}

bool kgc_memory_lends(struct kgc_memory *memory)
{
	struct kgc_family *family = READ_ONCE(memory->children);
	struct kgc_memory *child;
	bool lends = false;

	if (!xa_marked(&memory->pages, LENT))
		return false;
	mutex_lock(&family->lock);
	list_for_each_entry(child, &family->children, link)
		lends |= kgc_memory_borrows(child);
	mutex_unlock(&family->lock);
	return lends;
}

bool kgc_memory_is_shared(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	pgoff_t index = offset >> PAGE_SHIFT;

	return xa_find(&memory->pages, &index, (offset + size - 1) >> PAGE_SHIFT, LENT);
}

void kgc_memory_allow_sharing(struct kgc_memory *memory)
{
	WRITE_ONCE(memory->shareable, true);
}

/* The fault holds the page, so can_share() refuses it from here until it is writable. */
vm_fault_t kgc_memory_make_writable(struct kgc_memory *memory, struct vm_fault *vmf)
{
	struct folio *folio = page_folio(vmf->page);
	pgoff_t index = vmf->pgoff;
	int err = own(memory, index, vmf->page) ?: unshare(memory, index, index + 1, true);
	bool is_own;

	if (err)
		return vmf_error(err);

	down_read(&memory->lock);
	is_own = xa_load(&memory->pages, index) == vmf->page &&
		 !xa_get_mark(&memory->pages, index, LENT) &&
		 !xa_get_mark(&memory->pages, index, BORROWED);
	up_read(&memory->lock);
	if (!is_own)
		return VM_FAULT_NOPAGE;
	if (folio_lock_killable(folio))
		return VM_FAULT_SIGBUS;
	/* As in a fault, the page's lock keeps it from being freed before it is entered. */
	if (xa_load(&memory->pages, index) == vmf->page)
		return VM_FAULT_LOCKED;
	folio_unlock(folio);
	return VM_FAULT_NOPAGE;
}
