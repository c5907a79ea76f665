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
#include <linux/slab.h>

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
 */
struct kgc_family {
	struct kref ref;
	struct mutex lock;	/* see above */
	struct kgc_memory *parent;
	struct list_head children;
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

struct kgc_memory *kgc_memory_create_copy(struct kgc_owner *owner, struct kgc_memory *from)
{
	struct kgc_family *family = family_of(from);
	struct kgc_memory *memory;

	memory = family ? kgc_memory_create(owner, i_size_read(from->owner->inode), 0) : NULL;
	if (!memory)
		return NULL;
	kref_get(&family->ref);
	memory->siblings = family;
	mutex_lock(&family->lock);
	list_add(&memory->link, &family->children);
	mutex_unlock(&family->lock);
	return memory;
}

struct kgc_memory *kgc_memory_wake(struct kgc_memory *memory)
{
	return memory;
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

static struct page *duplicate(struct page *page, gfp_t gfp)
{
	struct page *copy = alloc_page(gfp);

	if (copy)
		copy_highpage(copy, page);
	return copy;
}

static int add_copied(struct kgc_memory *to, pgoff_t index, struct page *page)
{
	struct page *copy = duplicate(page, KGC_GFP_QUIET);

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
		copy = copy ?: duplicate(page, KGC_GFP_QUIET);
		if (!copy)
			kgc_owner_log(child->owner, "no memory for a page that its parent has changed");
		replace(child, index, page, copy);
		cond_resched();
	}
	if (copy)
		put_page(copy);
	xa_clear_mark(&family->parent->pages, index, LENT);
}

void kgc_memory_unshare(struct kgc_memory *memory, unsigned long offset, size_t size)
{
	struct kgc_family *family = READ_ONCE(memory->children);
	pgoff_t index, end = DIV_ROUND_UP(offset + size, PAGE_SIZE);
	struct page *page;

	for_each_marked(memory, index, page, offset >> PAGE_SHIFT, end, LENT) {
		mutex_lock(&family->lock);
		if (xa_get_mark(&memory->pages, index, LENT))
			take_back(family, index, xa_load(&memory->pages, index));
		mutex_unlock(&family->lock);
		cond_resched();
	}
}

/* Makes the page at @index the child's alone, if it is borrowed. Returns false without memory. */
static bool own(struct kgc_memory *child, pgoff_t index)
{
	struct kgc_family *family = child->siblings;
	struct page *page, *mine = NULL;
	bool borrowed;

	mutex_lock(&family->lock);
	borrowed = xa_get_mark(&child->pages, index, BORROWED);
	page = xa_load(&child->pages, index);
	if (borrowed)
		mine = others_have(family, child, index, page) ? duplicate(page, KGC_GFP_QUIET) : page;
	if (mine) {
		kgc_page_place(child, page_folio(mine), index);
		if (mine != page) {
			replace(child, index, page, mine);
			put_page(mine);
		}
		xa_clear_mark(&child->pages, index, BORROWED);
	}
	mutex_unlock(&family->lock);
	return mine || !borrowed;
}

void *kgc_memory_claim(struct kgc_memory *memory, unsigned long offset, size_t size,
		       size_t committed)
{
	pgoff_t index, first = offset >> PAGE_SHIFT, end = (offset + size) >> PAGE_SHIFT;
	struct page *page;

	for_each_marked(memory, index, page, first, end, XA_PRESENT) {
		if (xa_get_mark(&memory->pages, index, BORROWED) && !own(memory, index))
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
	bool is_own;

	if (xa_get_mark(&memory->pages, index, BORROWED) && !own(memory, index))
		return VM_FAULT_OOM;
	kgc_memory_unshare(memory, index << PAGE_SHIFT, PAGE_SIZE);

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
