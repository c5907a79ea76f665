/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Looking at the owner's threads from outside, without their help.
 */
#ifndef KGC_OS_TASK_H
#define KGC_OS_TASK_H

#include <linux/kgc.h>
#include <linux/types.h>

#include "os/owner.h"

/* Room for the general registers and for 32 vector registers of 2048 bits. */
#define KGC_SNAPSHOT_WORDS	1152

struct kgc_task;

/**
 * struct kgc_snapshot - a thread's registers
 * @sp: The lowest stack address in use, red zone included.
 * @signal_stack_end: The end of the alternate signal stack if @sp is on it, or 0.
 * @frames: Where a signal frame would lie if the kernel is in the middle of building
 *	or restoring one, which then holds registers that @words lacks. May be empty.
 * @in_syscall: It last left its own code by a system call other than sigreturn().
 * @signal_pending: It is about to run a handler.
 * @computed_ns: Its user time less its system time. Both advance by ticks.
 * @stamp: For kgc_task_snapshot_end().
 * @nr_general: How many of @words are general registers.
 * @nr_words: How much of @words is filled.
 * @words: The general registers, and then the vector ones.
 */
struct kgc_snapshot {
	u64 sp;
	u64 signal_stack_end;
	struct kgc_stack_used frames[2];
	bool in_syscall;
	bool signal_pending;
	s64 computed_ns;
	unsigned long stamp;
	unsigned int nr_general;
	unsigned int nr_words;
	u64 words[KGC_SNAPSHOT_WORDS];
};

/* Holds the calling thread. Returns NULL without memory. */
struct kgc_task *kgc_task_get_current(void);
void kgc_task_put(struct kgc_task *task);

/* Identifies the calling thread among all that are running or held. */
unsigned long kgc_task_current_key(void);

/* The thread's ID as the owner sees it. */
int kgc_task_id(struct kgc_task *task);

/* Whether it will never run the owner's code again. If so, all it wrote is visible. */
bool kgc_task_gone(struct kgc_task *task, struct kgc_process *process);

/* Acts as a full barrier in the caller and, at some point during the call, in @task. */
void kgc_task_fence(struct kgc_task *task);

/*
 * Passes @fn the general registers with which the calling thread entered the
 * kernel. Returns what &struct kgc_snapshot calls @sp and @signal_stack_end.
 */
u64 kgc_task_scan_current(kgc_words_fn *fn, void *arg, u64 *signal_stack_end);

/* The key for kgc_unscramble(), as the calling thread's C library keeps it, or 0. */
u64 kgc_task_pointer_guard(void);

/*
 * Takes the registers of another thread, or returns false if it is on a CPU.
 * With @insist, the caller first tries to take that CPU from it. After true,
 * kgc_task_snapshot_end() must follow; it says whether the thread stood still in
 * between, and so whether the registers and a scan of its stack belong together.
 */
bool kgc_task_snapshot_begin(struct kgc_task *task, struct kgc_snapshot *snapshot, bool insist);
bool kgc_task_snapshot_end(struct kgc_task *task, const struct kgc_snapshot *snapshot);

#endif /* KGC_OS_TASK_H */
