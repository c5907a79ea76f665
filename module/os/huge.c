// SPDX-License-Identifier: GPL-2.0
/*
 * Huge pages. The kernel splits only those that it manages itself, so one of the module's is
 * "split" by copying what is still wanted to small pages, as migration would.
 */
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "os/compat.h"
#include "os/memory.h"
#include "os/pages.h"
#include "os/pressure.h"
#include "os/process.h"
#include "os/quota.h"

#define HUGE_PAGES		(KGC_HUGE_BYTES / PAGE_SIZE)

/* Worth one attempt at compaction, by a caller that may wait. */
#define GFP_HUGE		(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN | __GFP_ZERO)
#define GFP_HUGE_AT_ONCE	(GFP_HUGE & ~__GFP_RECLAIM)

/* What is to replace a huge page. The sink stands for a page that goes, and NULL for a piece. */
struct replacement {
	struct page *pages[HUGE_PAGES];
	void *views[KGC_HUGE_PIECES];
};

bool kgc_memory_allow_huge(struct kgc_memory *memory)
{
	memory->has_huge = IS_ENABLED(CONFIG_TRANSPARENT_HUGEPAGE) && PMD_SIZE == KGC_HUGE_BYTES &&
			   !(current->mm && kgc_mm_refuses_huge_pages(current->mm));
	return memory->has_huge;
}

bool kgc_memory_has_huge_pages(struct kgc_memory *memory)
{
	return memory->has_huge;
}

static bool add_huge_page(struct kgc_memory *memory, struct folio *folio, pgoff_t first)
{
	unsigned long i;

	/* Room for all parts comes first, so that no fault finds a page that then has to go. */
	for (i = 0; i < HUGE_PAGES; i++) {
		if (xa_reserve(&memory->pages, first + i, KGC_GFP_QUIET)) {
			while (i--)
				xa_release(&memory->pages, first + i);
			return false;
		}
	}
	kgc_page_place(memory, folio, first);
	for (i = 0; i < HUGE_PAGES; i++)
		xa_store(&memory->pages, first + i, folio_page(folio, i), KGC_GFP_QUIET);
	return true;
}

void *kgc_memory_commit_huge(struct kgc_memory *memory, unsigned long offset, bool may_wait)
{
	struct kgc_quota *quota = memory->owner->quota;
	pgoff_t first = offset >> PAGE_SHIFT;
	struct folio *folio;

	if (!memory->has_huge || fatal_signal_pending(current) ||
	    kgc_pressure_is_pending(memory->owner) ||
	    !kgc_quota_charge(quota, KGC_RESOURCE_BYTES, KGC_HUGE_BYTES))
		return NULL;
	folio = folio_alloc(may_wait ? GFP_HUGE : GFP_HUGE_AT_ONCE, ilog2(HUGE_PAGES));
	if (folio && add_huge_page(memory, folio, first)) {
		kgc_memory_enter_early(memory, first, first + HUGE_PAGES);
		return folio_address(folio);
	}
	if (folio)
		folio_put(folio);
	kgc_quota_uncharge(quota, KGC_RESOURCE_BYTES, KGC_HUGE_BYTES);
	return NULL;
}

static void *allocate_piece(struct kgc_memory *memory, struct replacement *new,
			    unsigned long first, unsigned long count, const unsigned long *keep)
{
	unsigned long i;

	for (i = first; i < first + count; i++) {
		new->pages[i] = test_bit(i, keep) ? alloc_page(KGC_GFP_QUIET) : memory->sink;
		if (!new->pages[i])
			return NULL;
		cond_resched();
	}
	return vmap(new->pages + first, count, VM_MAP, PAGE_KERNEL);
}

static void discard(struct kgc_memory *memory, struct replacement *new)
{
	unsigned long i;

	for (i = 0; i < KGC_HUGE_PIECES; i++)
		if (new->views[i])
			vunmap(new->views[i]);
	for (i = 0; i < HUGE_PAGES; i++)
		if (new->pages[i] && new->pages[i] != memory->sink)
			put_page(new->pages[i]);
}

/*
 * No fault can look the page up meanwhile. One that has done so holds a reference, as does any
 * I/O, and either may be about to write. Otherwise nothing can reach it once it is unmapped.
 */
static bool replace(struct kgc_memory *memory, struct folio *folio, struct page **pages)
{
	pgoff_t first = folio->index;
	unsigned long i, dropped = 0;
	bool is_alone;

	down_write(&memory->lock);
	kgc_pages_unmap(memory, first, first + HUGE_PAGES);
	is_alone = folio_ref_count(folio) == 1;
	/* Pairs with the decrement in the last other folio_put(). Litmus: region_done. */
	smp_rmb();
	for (i = 0; i < HUGE_PAGES && is_alone; i++) {
		struct page *page = pages[i] == memory->sink ? NULL : pages[i];

		if (page) {
			copy_highpage(page, folio_page(folio, i));
			kgc_page_place(memory, page_folio(page), first + i);
		}
		/* Replacing or erasing an entry needs no memory. */
		xa_store(&memory->pages, first + i, page, KGC_GFP_QUIET);
		dropped += !page;
		cond_resched();
	}
	up_write(&memory->lock);
	if (is_alone) {
		kgc_page_displace(folio);
		folio_put(folio);
		kgc_quota_uncharge(memory->owner->quota, KGC_RESOURCE_BYTES, dropped * PAGE_SIZE);
	}
	return is_alone;
}

bool kgc_memory_split(struct kgc_memory *memory, unsigned long offset, size_t piece, void **views,
		      const unsigned long *keep)
{
	unsigned long i, end, count = piece >> PAGE_SHIFT, pieces = HUGE_PAGES / count;
	pgoff_t first = offset >> PAGE_SHIFT;
	struct page *huge = xa_load(&memory->pages, first);
	struct replacement *new;
	bool done = true;

	/* Such a pin may last for good, so it is worth finding before anything is allocated. */
	if (folio_maybe_dma_pinned(page_folio(huge)))
		return false;
	new = kvzalloc(sizeof(*new), KGC_GFP_QUIET);
	if (!new)
		return false;
	for (i = 0; i < pieces && done; i++) {
		if (views[i])
			new->views[i] = allocate_piece(memory, new, i * count, count, keep);
		done = !views[i] || new->views[i];
	}
	done = done && replace(memory, page_folio(huge), new->pages);
	if (done)
		memcpy(views, new->views, pieces * sizeof(*views));
	else
		discard(memory, new);
	kvfree(new);
	for_each_set_bitrange(i, end, keep, HUGE_PAGES)
		kgc_memory_enter_early(memory, first + i, first + end);
	return done;
}
