// SPDX-License-Identifier: GPL-2.0
/*
 * Where a heap's pages show: in its file, in its owner's page tables and in kernel views.
 */
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "os/pages.h"
#include "os/pressure.h"
#include "os/process.h"

/*
 * A futex that is not private is known by its page's file and index, and a fault maps a huge
 * page whole only if the index lies within the file. The pages are in no page cache.
 */
void kgc_page_place(struct kgc_memory *memory, struct folio *folio, pgoff_t index)
{
	folio->mapping = memory->owner->inode->i_mapping;
	folio->index = index;
}

/* I/O that still holds the page dirties it under this lock. */
void kgc_page_displace(struct folio *folio)
{
	folio_lock(folio);
	WRITE_ONCE(folio->mapping, NULL);
	folio_unlock(folio);
}

void kgc_pages_unmap(struct kgc_memory *memory, pgoff_t first, pgoff_t end)
{
	unmap_mapping_range(memory->owner->inode->i_mapping, (loff_t)first << PAGE_SHIFT,
			    (loff_t)(end - first) << PAGE_SHIFT, 1);
}

void *kgc_pages_view(struct kgc_memory *memory, pgoff_t first, unsigned long count,
		     const unsigned long *keep)
{
	struct page **pages = kvmalloc_array(count, sizeof(*pages), KGC_GFP_QUIET);
	unsigned long i;
	void *view;

	if (!pages)
		return NULL;
	for (i = 0; i < count; i++) {
		pages[i] = !keep || test_bit(i, keep) ? xa_load(&memory->pages, first + i) : NULL;
		pages[i] = pages[i] ?: memory->sink;
		cond_resched();
	}
	view = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return view;
}
