/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The owner's attached threads, and the blocks through which the kernel steers
 * their fast paths.
 *
 * A thread is armed when its block sends every helper into the kernel. Each
 * handshake arms all threads, and only the thread itself disarms, by adopting the
 * newest phase.
 */
#ifndef KGC_MUTATOR_THREAD_H
#define KGC_MUTATOR_THREAD_H

#include <linux/kgc.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/xarray.h>

#include "base/heap.h"

/* A thread's SATB buffer follows its block, which this leaves room to grow. */
#define KGC_SATB_OFFSET		SZ_2K
#define KGC_SATB_CAPACITY	((SZ_8K - KGC_SATB_OFFSET) / sizeof(u64))

struct kgc_member;

/**
 * struct kgc_restart - what a wait for a cycle had got to when a signal came
 * @request: The &enum kgc_request that the thread waited for, if any.
 * @cycles: Or how many cycles a stalled allocation had asked for.
 * @ticket: Of the last cycle asked for.
 *
 * Such a wait must let the thread stop, since the cycle may be held up by another
 * that has. The call is restarted, and goes on from here however many signals come.
 * The block's restarting flag tells that from a new call after a jump out of the handler.
 */
struct kgc_restart {
	int request;
	unsigned int cycles;
	u64 ticket;
};

/**
 * struct kgc_thread - an attached thread
 * @lock: Held by the thread inside an ioctl, except while it waits, and by the
 *	driver while it answers for the thread. Guards all that follows.
 * @threads: The list that it is in.
 * @member: Whose it is.
 * @task: The thread, or NULL for the heir of a member that is unborn. Set under both locks.
 * @key: Its index in the member's lookup table.
 * @number: Its block's place in the file.
 * @block: The kernel's view of it. Not trusted.
 * @stack_start: The lowest address of its stack.
 * @stack_end: The address past the highest.
 * @phase: What it last adopted.
 * @adopted: The handshake that had begun then.
 * @answered: The last handshake that it, or the driver for it, has answered.
 * @quiet: It is armed, and has been seen outside a barrier since.
 * @frameless_looks: Since it was armed, how many times in a row it has been seen busy and
 *	computing, but in no signal handler.
 * @computed_ns: That of the last of those snapshots.
 * @saved_roots: What its last scan found, if that was hard to get; see thread_roots.h.
 * @saved_at: 1 more than &kgc_roots.sweeps was then, or 0 if they are out of date.
 * @has_words: It is an heir, and @saved_roots has what unborn.h describes.
 * @gone: It has exited, and its last answer is in. For the driver alone.
 * @waiting: It is asleep until a cycle ends. A hint, written without the lock.
 * @restart: For the thread alone.
 * @cpu: Where it last entered the kernel. A hint, read without the lock.
 * @desired_tlab_bytes: How large its next TLAB should be.
 * @notice_capacity: How many notices it has been allowed.
 * @limits_lock: Keeps a refill from undoing an arming, without the list's lock. The members
 *	from here to @refill_delays, and the block's limits, change under this one as well.
 * @armed: See above. It changes under the list's lock, and only that is needed to set it.
 * @tlab_start: The offset of its TLAB.
 * @tlab_end: The offset past it; equal to @tlab_start without one.
 * @allocated: The bytes that it allocated outside that TLAB.
 * @refill_delays: Its share of those in the statistics.
 * @ioctls: How many it has made.
 * @asked_heals: How many of them healed a slot.
 * @link: In the list of all threads.
 * @pending: In the driver's list of those that have not answered.
 */
struct kgc_thread {
	struct mutex lock;	/* see above */
	struct kgc_threads *threads;
	struct kgc_member *member;
	struct kgc_task *task;
	unsigned long key;
	u32 number;
	struct kgc_thread_block *block;
	u64 stack_start;
	u64 stack_end;
	struct kgc_phase phase;
	u64 adopted;
	u64 answered;
	bool quiet;
	unsigned int frameless_looks;
	s64 computed_ns;
	struct kgc_worklist saved_roots;
	u64 saved_at;
	bool has_words;
	bool gone;
	bool waiting;
	struct kgc_restart restart;
	int cpu;
	size_t desired_tlab_bytes;
	u32 notice_capacity;
	spinlock_t limits_lock;	/* see above */
	bool armed;
	unsigned long tlab_start;
	unsigned long tlab_end;
	u64 allocated;
	struct kgc_delays refill_delays;
	u64 ioctls;
	u64 asked_heals;
	struct list_head link;
	struct list_head pending;
};

/* Model: hold. */
enum kgc_hold {
	KGC_HOLD_NONE,
	KGC_HOLD_GATHERING,	/* no thread adopts a phase, but one that tires may call that off */
	KGC_HOLD_FIRM,		/* all have answered, so no barrier runs */
};

/* What the first thread of a forked child takes over from the one that forked. */
struct kgc_heir {
	bool is_awaited;
	u32 number;
	u64 stack_start;
	u64 stack_end;
	u32 stacks[KGC_THREAD_STACKS];
	u32 more_stacks;
};

/**
 * struct kgc_threads - all attached threads
 * @heap: Whose they are.
 * @type_key: See &struct kgc_thread_block.
 * @saved_bytes: The size of all their saved roots.
 * @lock: Guards the rest, the heap's phase and the start of a handshake, so that
 *	every thread is armed before any adopts the new phase.
 * @sequence: The number of the newest handshake, from 1.
 * @lasting_flags: The &enum kgc_thread_flags that every thread has, whatever its phase.
 * @hold: Whether they are being held for a fork.
 * @heir: See above.
 * @all: Only the driver removes from it, and only threads that have exited.
 * @by_number: Hands out places for blocks.
 * @count: The length of @all.
 * @reap_at: At this @count, look for threads that have exited.
 * @gone_allocated: The share in the statistics of those that have.
 * @gone_heals: Likewise.
 * @gone_ioctls: Likewise.
 * @gone_asked_heals: Likewise.
 * @gone_refill_delays: Likewise.
 */
struct kgc_threads {
	struct kgc_heap *heap;
	u64 type_key;
	atomic_long_t saved_bytes;
	struct mutex lock;	/* see above */
	u64 sequence;
	u32 lasting_flags;
	enum kgc_hold hold;
	struct kgc_heir heir;
	struct list_head all;
	struct xarray by_number;
	unsigned int count;
	unsigned int reap_at;
	u64 gone_allocated;
	u64 gone_heals;
	u64 gone_ioctls;
	u64 gone_asked_heals;
	struct kgc_delays gone_refill_delays;
};

void kgc_threads_init(struct kgc_threads *threads, struct kgc_heap *heap);
void kgc_threads_destroy(struct kgc_threads *threads);
void kgc_threads_add_stats(struct kgc_threads *threads, struct kgc_stats *stats);

/* Makes every thread's next helper learn that the heap has ended. */
void kgc_threads_arm_all(struct kgc_threads *threads);

/* Sets or clears some of the lasting flags. */
void kgc_threads_set_lasting(struct kgc_threads *threads, u32 flags, bool set);

/* For the calling @thread, which is about to fork. */
void kgc_threads_name_heir(struct kgc_threads *copy, const struct kgc_thread *thread);

/* Gives the heap @tagging, if it has none and can still take one. Fails with -EEXIST. */
int kgc_threads_set_tagging(struct kgc_threads *threads, const struct kgc_tagging *tagging);

/* Makes the heir of a new @member, for the calling @thread. Fails with -ENOMEM or -EAGAIN. */
int kgc_thread_create_heir(struct kgc_member *member, const struct kgc_thread *thread);

/* From here on @heir has to answer as @thread would. Fails with -EAGAIN if that is armed. */
int kgc_thread_enlist_heir(struct kgc_thread *heir, struct kgc_thread *thread);

/* For one that is in no list. */
void kgc_thread_free(struct kgc_thread *thread);

int kgc_thread_attach(struct kgc_threads *threads, struct kgc_member *member,
		      struct kgc_ioc_attach *arg);

/* The caller, or NULL if it is not attached. */
struct kgc_thread *kgc_thread_current(struct kgc_member *member);

/* Its ID as its process sees it, or 0. The caller holds either lock. */
int kgc_thread_id(const struct kgc_thread *thread);

/* Frees a thread that has exited, and whose SATB buffer and TLAB have been taken. */
void kgc_thread_remove(struct kgc_thread *thread);

void kgc_thread_drop_saved_roots(struct kgc_thread *thread);

void kgc_thread_arm(struct kgc_thread *thread);

/* Replaces a TLAB that has been used up to @cursor. */
void kgc_thread_set_tlab(struct kgc_thread *thread, unsigned long cursor, unsigned long start,
			 unsigned long end);

void kgc_thread_count_refill(struct kgc_thread *thread, u64 ns);

/* The thread's cursor as an offset. One that lies outside its TLAB counts as the end. */
unsigned long kgc_thread_cursor(const struct kgc_thread *thread);

/* Disarms the calling thread. Fails with -EAGAIN if it has to answer first, or -EBUSY in a hold. */
int kgc_thread_adopt(struct kgc_thread *thread);

/* Drops @flags from the phase of the calling thread, until it adopts another. */
void kgc_thread_clear_flags(struct kgc_thread *thread, u32 flags);

/* The calling thread is about to change the heap or its roots, which is then not idle. */
void kgc_thread_note_write(struct kgc_thread *thread);

/* Whether an armed thread can no longer touch slots, its SATB buffer or its TLAB. */
bool kgc_thread_is_quiet(struct kgc_thread *thread);

/* Leaves the calling thread an object, as a root, and counts @allocated bytes for it. */
void kgc_thread_hand(struct kgc_thread *thread, unsigned long object, size_t allocated);

#endif /* KGC_MUTATOR_THREAD_H */
