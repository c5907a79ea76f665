/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What memory.c, which holds a heap's pages, shares with enter.c, which maps them.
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
 * @huge_end: The index past the last huge page, or 0.
 * @address: Where offset 0 is mapped, or 0.
 * @sink: Stands in for punched pages in kernel views.
 */
struct kgc_memory {
	struct kgc_owner *owner;
	struct xarray pages;
	struct rw_semaphore lock;
	pgoff_t huge_end;
	unsigned long address;
	struct page *sink;
};

/* Spares the owner the faults, and shows the pages in its RSS. A fault makes up for a failure. */
void kgc_memory_enter_early(struct kgc_memory *memory, pgoff_t index, pgoff_t end);

#endif /* KGC_OS_PAGES_H */
