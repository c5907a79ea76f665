/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What os/ and dev/ know about an owner and its memory, and the collector does not.
 */
#ifndef KGC_OS_PROCESS_H
#define KGC_OS_PROCESS_H

#include <linux/cpumask.h>
#include <linux/kref.h>
#include <linux/mm_types.h>
#include <linux/wait.h>

#include "os/cgroups.h"
#include "os/memory.h"
#include "os/owner.h"

/**
 * struct kgc_process - one process of an owner
 * @ref: Held by its member, and by the descriptors, which may outlast that.
 * @mm: Only grabbed. A full reference would keep the mapping alive, which keeps
 *	the file, which keeps this. NULL while it is nobody, and in a unit test.
 * @tgid: The process.
 * @link: Among the owner's, until it leaves.
 */
struct kgc_process {
	struct kref ref;
	struct mm_struct *mm;
	struct pid *tgid;
	struct list_head link;
};

/**
 * struct kgc_owner - whom a heap belongs to
 * @ref: Held by the heap, and by the descriptors, which may outlast it.
 * @lock: Guards the next two. Reclaim takes it under locks of its own, so it must be innermost.
 * @processes: The eldest first.
 * @pid: The eldest's number, for names and messages.
 * @memcg: Once it can have several processes, the memory cgroup that pays for its kthreads.
 * @inode: Gives the heap's mappings an address space of their own.
 * @quota: Its user's, until the heap is destroyed.
 * @watch: Its entry with the shrinker, likewise, or NULL.
 * @freezer: Its kthreads' way through a freeze, likewise.
 * @earned_at_ns: When its CPU quota will have paid for what they have used.
 * @price_ns: How long that took for each millisecond, when they last stepped out of its cgroup.
 * @readable: What poll() reports.
 * @poll_wait: For changes of that.
 * @cpus_expire: When to look at its threads' affinities again.
 * @cpus: Their union.
 */
struct kgc_owner {
	struct kref ref;
	spinlock_t lock;	/* see above */
	struct list_head processes;
	pid_t pid;
	struct mem_cgroup *memcg;
	struct inode *inode;
	struct kgc_quota *quota;
	struct kgc_watch *watch;
	struct kgc_freezer freezer;
	atomic64_t earned_at_ns;
	u64 price_ns;
	bool readable;
	wait_queue_head_t poll_wait;
	unsigned long cpus_expire;
	struct cpumask cpus;
};

static inline struct kgc_owner *kgc_owner_get(struct kgc_owner *owner)
{
	kref_get(&owner->ref);
	return owner;
}

void kgc_owner_put(struct kgc_owner *owner);

/* Whether the caller is in one of the owner's processes. */
bool kgc_owner_is_current(struct kgc_owner *owner);

/* Takes a reference to the caller's if so, and else to the eldest's. It may return NULL. */
struct mm_struct *kgc_owner_grab_mm(struct kgc_owner *owner);

/* Takes a reference, or returns NULL. It follows the process until it has been fixed. */
struct mem_cgroup *kgc_owner_get_memcg(struct kgc_owner *owner);
void kgc_owner_fix_memcg(struct kgc_owner *owner);

/* After @process has left. If it lives on, takes away the pages that it still has mapped. */
void kgc_process_shut_out(struct kgc_process *process, struct kgc_owner *owner);

/* Calls @test, which must take no lock, for the owner's threads. Returns whether one passed it. */
typedef bool kgc_thread_test(struct task_struct *thread, void *arg);
bool kgc_owner_search(struct kgc_owner *owner, kgc_thread_test *test, void *arg);

/* Whether the caller has all of the process's user and group IDs, or CAP_SYS_PTRACE over it. */
bool kgc_may_observe(struct pid *process);

/* By how many pages the owner's cgroups exceed their limits. */
unsigned long kgc_owner_excess(struct kgc_owner *owner);

/* Whether, with @pages more, that would still be little beyond @forgiven. */
bool kgc_owner_may_overdraw(struct kgc_owner *owner, unsigned long forgiven, unsigned long pages);

/* As kgc_pressure_gfp(), for a range of the heap that still lacks @pages. */
gfp_t kgc_pressure_range_gfp(gfp_t gfp, unsigned long pages);

/* Whom the calling thread works for, or NULL if it is no collector thread. */
struct kgc_owner *kgc_kthread_current_owner(void);

int kgc_pressure_init(void);
void kgc_pressure_exit(void);
void kgc_pressure_unwatch(struct kgc_owner *owner);

/* Offset 0 has been mapped at @address. Later commits are entered there at once. */
void kgc_memory_set_address(struct kgc_memory *memory, unsigned long address);

/* Whether any page in [@first, @end) is committed. Does not sleep. */
bool kgc_memory_holds(struct kgc_memory *memory, pgoff_t first, pgoff_t end);

/* Whether some pages may be huge, which a mapping with VM_MIXEDMAP must not have. */
bool kgc_memory_has_huge_pages(struct kgc_memory *memory);

/* Enters the faulting page, or returns it locked if the mapping lacks VM_MIXEDMAP. */
vm_fault_t kgc_memory_fault(struct kgc_memory *memory, struct vm_fault *vmf);

/* For a mapping that calls the second function before the first write to each page. */
void kgc_memory_allow_sharing(struct kgc_memory *memory);
vm_fault_t kgc_memory_make_writable(struct kgc_memory *memory, struct vm_fault *vmf);

int kgc_inodes_init(void);
void kgc_inodes_exit(void);
struct inode *kgc_inode_create(void);

#endif /* KGC_OS_PROCESS_H */
