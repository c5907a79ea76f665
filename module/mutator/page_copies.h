/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Copies of the owner's pages, for a pass over the parked ranges.
 *
 * Reaching a page of the owner's costs more than scanning a small range, and such ranges lie
 * side by side with each other and with their &struct kgc_stack_used. A copy serves for any
 * range that is still due: once all threads have answered, none can change a parked range
 * before it has been scanned. So the copies must be made after that, and dropped with the pass.
 */
#ifndef KGC_MODULE_MUTATOR_PAGE_COPIES_H
#define KGC_MODULE_MUTATOR_PAGE_COPIES_H

#include "os/owner.h"

struct kgc_page_copies;

/* Returns NULL without memory, which the next two accept. */
struct kgc_page_copies *kgc_page_copies_create(struct kgc_process *process);
void kgc_page_copies_destroy(struct kgc_page_copies *copies);

/*
 * Passes the words of [@start, @end) to @fn, as kgc_process_scan() does. Returns false, and has
 * passed none, if that is too long to gain by it or is not all readable.
 */
bool kgc_page_copies_scan(struct kgc_page_copies *copies, u64 start, u64 end, kgc_words_fn *fn,
			  void *arg);

#endif /* KGC_MODULE_MUTATOR_PAGE_COPIES_H */
