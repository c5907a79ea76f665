/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Ranges that the owner has registered to be scanned like stacks.
 *
 * Pointers move between a range and the thread that has entered it with no
 * barrier, so the two are scanned together. Entering and leaving trap while a
 * thread is armed, which fixes who holds what until it answers. A range that no
 * thread held is parked. It is scanned after all have answered, or by the first to enter it.
 *
 * A minor cycle skips a parked range that holds nothing young. So that every range comes to
 * that, the second marking in a row to find one untouched promotes all that it holds.
 */
#ifndef KGC_MUTATOR_STACKS_H
#define KGC_MUTATOR_STACKS_H

#include <linux/kgc.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "mutator/roots.h"
#include "mutator/stack_table.h"
#include "mutator/thread.h"
#include "os/owner.h"

#define KGC_SCANNING_FLAGS	(KGC_THREAD_ASK_STACK | KGC_THREAD_SCANNING)

/**
 * struct kgc_stack_pass - what a handshake that takes roots does about parked ranges
 * @all: Old objects matter too, so it skips none.
 * @visitor: Gets the roots of each at once, since those of all may be too many to note.
 * @defer: Only for a marking. Is offered the roots that were @found in the range @id, which has
 *	an @owner. Returns false if they count in any case.
 * @arg: For that.
 */
struct kgc_stack_pass {
	bool all;
	struct kgc_root_visitor visitor;
	bool (*defer)(void *arg, u32 id, kgc_addr_t owner, struct kgc_worklist *found);
	void *arg;
};

/**
 * struct kgc_stacks - a member's ranges
 * @heap: The heap.
 * @roots: Where the words of a range are noted.
 * @pass: See &struct kgc_members.
 * @process: Whose memory they are.
 * @lock: Guards the rest, and is held over the scan of a range.
 * @table: The ranges.
 * @scanning: The handshake for which they are being scanned, or 0.
 */
struct kgc_stacks {
	struct kgc_heap *heap;
	struct kgc_roots *roots;
	const struct kgc_stack_pass *pass;
	struct kgc_process *process;
	struct mutex lock;	/* see above */
	struct kgc_stack_table table;
	u64 scanning;
};

/* @memory is that of the records, or NULL for the heap's. */
void kgc_stacks_init(struct kgc_stacks *stacks, struct kgc_roots *roots,
		     const struct kgc_stack_pass *pass, struct kgc_process *process,
		     struct kgc_memory *memory);
void kgc_stacks_destroy(struct kgc_stacks *stacks);

/* Gives @to, which has none, the ranges of @from under the same numbers. */
int kgc_stacks_clone(struct kgc_stacks *to, struct kgc_stacks *from);

int kgc_stacks_add(struct kgc_stacks *stacks, struct kgc_thread *thread,
		   struct kgc_ioc_stack_add *arg);
int kgc_stacks_reserve(struct kgc_stacks *stacks, struct kgc_thread *thread,
		       struct kgc_ioc_stack_reserve *arg);
int kgc_stacks_remove(struct kgc_stacks *stacks, struct kgc_thread *thread, u32 id);
int kgc_stacks_enter(struct kgc_stacks *stacks, struct kgc_thread *thread, u32 id);

/* Sets @part to what the owner says is in use of @range, in whole words. */
int kgc_stacks_find_used(struct kgc_stacks *stacks, const struct kgc_range *range,
			 struct kgc_stack_used *part);

/* Passes @fn the owner and the used part of every range. Returns 0 or an error. */
int kgc_stacks_read_all(struct kgc_stacks *stacks, kgc_words_fn *fn, void *arg);

/* Fails the heap if @err says that a stack can never be read. Returns the error. */
int kgc_stacks_check(struct kgc_stacks *stacks, int err);

/* Ranges are to be scanned for the handshake @sequence, or for none if that is 0. */
void kgc_stacks_set_scanning(struct kgc_stacks *stacks, u64 sequence);

/* Scans the parked ranges from number *@id on. After an error, *@id is where to try again. */
int kgc_stacks_scan_parked(struct kgc_stacks *stacks, u32 *id);

/* For a thread that has exited. */
void kgc_stacks_take_spare(struct kgc_stacks *stacks, struct kgc_thread *thread);

/* @owner has died. If the range @id is still its, no cycle reads it and no thread enters it. */
void kgc_stacks_orphan(struct kgc_stacks *stacks, u32 id, kgc_addr_t owner);

#endif /* KGC_MUTATOR_STACKS_H */
