/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What memory.c, which holds a heap's pages, shares with huge.c, with enter.c, which maps them,
 * and with share.c, which shares them with forked children.
 */
#ifndef KGC_OS_PAGES_H
#define KGC_OS_PAGES_H

#include <linux/rwsem.h>
#include <linux/xarray.h>

/**
 * struct kgc_memory - the sparse file
 * @owner: Who maps it and pays for it.
 * @pages: By offset. A huge page is there once for each part, with one reference.
 * @lock: Read from looking a page up until it is entered, and written to take one
 *	out, so that whatever was entered before that is unmapped after it. The page's
 *	own lock does the same where a fault returns it.
 * @has_huge: Some pages may be huge.
 * @address: Where offset 0 is mapped, or 0.
 * @sink: Stands in for punched pages in kernel views.
 * @shareable: Its mapping reports the first write to each page.
 * @children: NULL, or the family in which it lends. Once set, it stays.
 * @siblings: Likewise for the one in which it borrows.
 * @link: Among the borrowers of that.
 */
struct kgc_memory {
	struct kgc_owner *owner;
	struct xarray pages;
	struct rw_semaphore lock;
	bool has_huge;
	unsigned long address;
	struct page *sink;
	bool shareable;
	struct kgc_family *children;
	struct kgc_family *siblings;
	struct list_head link;
};

/* Spares the owner the faults, and shows the pages in its RSS. A fault makes up for a failure. */
void kgc_memory_enter_early(struct kgc_memory *memory, pgoff_t index, pgoff_t end);

void kgc_page_place(struct kgc_memory *memory, struct folio *folio, pgoff_t index);
void kgc_page_displace(struct folio *folio);
void kgc_pages_unmap(struct kgc_memory *memory, pgoff_t first, pgoff_t end);

/* A view of @count pages, or of those with a bit in @keep. The sink stands in for the others. */
void *kgc_pages_view(struct kgc_memory *memory, pgoff_t first, unsigned long count,
		     const unsigned long *keep);

/* Takes out those pages of the range that another memory has too, except for those in @keep. */
void kgc_share_drop(struct kgc_memory *memory, pgoff_t first, pgoff_t end,
		    const unsigned long *keep);

/* Both are for a memory that has no pages. */
int kgc_share_join(struct kgc_memory *child, struct kgc_memory *parent);
void kgc_share_leave(struct kgc_memory *memory);

#endif /* KGC_OS_PAGES_H */
