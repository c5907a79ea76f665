/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The pages that the kernel shares with a heap's owner.
 *
 * They form one sparse file. A committed range has a contiguous kernel view and
 * appears in the owner's mappings at its offset; touching a hole there raises
 * SIGBUS. Offsets and sizes are multiples of PAGE_SIZE. Calls on different
 * ranges may run at the same time, and all of them may sleep.
 */
#ifndef KGC_OS_MEMORY_H
#define KGC_OS_MEMORY_H

#include <linux/types.h>

#define KGC_HUGE_BYTES	(2UL << 20)

/* The most pieces that a huge page is split into. */
#define KGC_HUGE_PIECES	8

/*
 * A heap lies this far below other mappings. A stale address whose low half has been
 * overwritten by an int would otherwise point at the heap's first objects.
 */
#define KGC_CLEARANCE_BYTES	(4UL << 30)

struct kgc_memory;
struct kgc_owner;

/* @align is what the address of offset 0 must be a multiple of in the owner. */
struct kgc_memory *kgc_memory_create(struct kgc_owner *owner, size_t size, size_t align);
void kgc_memory_destroy(struct kgc_memory *memory);

/* Returns the view of zeroed pages, or NULL. Never wakes the OOM killer. */
void *kgc_memory_commit(struct kgc_memory *memory, unsigned long offset, size_t size);

/* Comes before anything is mapped. Returns whether the next function has any chance. */
bool kgc_memory_allow_huge(struct kgc_memory *memory);

/*
 * Commits a huge page, which cannot be punched or recommitted. Returns its view, or NULL. Only
 * if it @may_wait is memory compacted for that.
 */
void *kgc_memory_commit_huge(struct kgc_memory *memory, unsigned long offset, bool may_wait);

/*
 * Makes ordinary commits of a huge page's pieces of @piece bytes, and replaces their @views.
 * Those whose view is NULL are released, and the others punched as by @keep, which has a bit for
 * each page of the whole. Only the owner may be using it. Returns false, with nothing changed, if
 * there is no memory for that or some I/O holds the page.
 */
bool kgc_memory_split(struct kgc_memory *memory, unsigned long offset, size_t piece, void **views,
		      const unsigned long *keep);

/* Undoes one whole commit. */
void kgc_memory_release(struct kgc_memory *memory, unsigned long offset, size_t size, void *view);

/*
 * Gives up those pages of one commit whose bit in @keep is clear. Returns a view
 * that replaces @view, or NULL if nothing changed. The kernel may still access
 * the holes through it, and finds only the owner's own data there.
 */
void *kgc_memory_punch(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
		       const unsigned long *keep);

/*
 * Makes a commit of @size, punched or not, a whole one of @new_size. The pages that stay keep
 * their contents, and the others are zeroed. Returns a view that replaces @view, or NULL if
 * nothing changed.
 */
void *kgc_memory_recommit(struct kgc_memory *memory, unsigned long offset, size_t size, void *view,
			  size_t new_size);

/*
 * A copy for a forked child is an empty memory to which ranges of @from are added. It may
 * be destroyed at any time. The child wakes it, which returns what replaces it, and then
 * claims each range before it first uses that through a view.
 */
struct kgc_memory *kgc_memory_create_copy(struct kgc_owner *owner, struct kgc_memory *from);
struct kgc_memory *kgc_memory_wake(struct kgc_memory *memory);

/*
 * Adds one commit, or with @keep those of its pages that have a bit there. If it @may_share,
 * the two have the same pages until one of them writes. Fails with -ENOMEM.
 */
int kgc_memory_copy(struct kgc_memory *to, struct kgc_memory *from, unsigned long offset,
		    size_t size, const unsigned long *keep, bool may_share);

/* Returns the view of a range that has @committed bytes, none of them shared now, or NULL. */
void *kgc_memory_claim(struct kgc_memory *memory, unsigned long offset, size_t size,
		       size_t committed);

/* Whether some copy has pages of this memory, and whether this has pages of another. */
bool kgc_memory_lends(struct kgc_memory *memory);
bool kgc_memory_borrows(struct kgc_memory *memory);

/* Whether a copy may have any page of the range. */
bool kgc_memory_is_shared(struct kgc_memory *memory, unsigned long offset, size_t size);

/* Precedes a write through a view, to any bytes that a copy may have. Never fails. */
void kgc_memory_unshare(struct kgc_memory *memory, unsigned long offset, size_t size);

#endif /* KGC_OS_MEMORY_H */
