/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The process, or the processes, that a heap belongs to: their memory, CPUs and limits.
 */
#ifndef KGC_OS_OWNER_H
#define KGC_OS_OWNER_H

#include <linux/kgc.h>
#include <linux/types.h>

struct kgc_owner;
struct kgc_process;

/* With the CPUs and the user of the caller, but no process yet. Fails with -EDQUOT or -ENOMEM. */
struct kgc_owner *kgc_owner_create(void);
void kgc_owner_destroy(struct kgc_owner *owner);

/* A process is nobody until it is adopted, which makes it the caller and one of @owner's. */
struct kgc_process *kgc_process_create(void);
void kgc_process_adopt(struct kgc_process *process, struct kgc_owner *owner);
void kgc_process_put(struct kgc_process *process);

/* Does not sleep, and may be repeated. Its memory can still be scanned. */
void kgc_process_leave(struct kgc_process *process, struct kgc_owner *owner);

/* Takes words from the owner's @address, or from its registers if that is 0. */
typedef void kgc_words_fn(void *arg, u64 address, const u64 *words, size_t count);

enum kgc_scan_mode {
	KGC_SCAN_ALL,		/* all that has contents, or the scan fails */
	KGC_SCAN_READABLE,	/* for a range that is a guess: what the owner could read */
	KGC_SCAN_ONE_MAPPING,	/* the same, up to the end of the mapping that it starts in */
};

/*
 * Passes the words of [@start, @end) in the owner's memory to @fn, a piece at a
 * time; both are multiples of 8. Holes and pages never touched are skipped. @fn may
 * sleep, and the words may change under it.
 *
 * Returns 0, -EFAULT if part of the range can never be read, or another negative errno
 * if a later attempt may succeed.
 */
int kgc_process_scan(struct kgc_process *process, u64 start, u64 end, enum kgc_scan_mode mode,
		     kgc_words_fn *fn, void *arg);

/* Lowers *@start to where the stack that began there begins now, if it has grown by itself. */
int kgc_process_follow_stack(struct kgc_process *process, u64 *start);

/* How many CPUs' worth of time the owner may use; at least 1. */
unsigned int kgc_owner_cpus(struct kgc_owner *owner);

enum kgc_host kgc_owner_host(void);

size_t kgc_owner_machine_bytes(void);

/* The tightest limit of the owner's cgroups. Without one it exceeds any machine's memory. */
size_t kgc_owner_memory_limit(struct kgc_owner *owner);

/* How much more the calling process may map under RLIMIT_AS. */
size_t kgc_owner_address_left(void);

/* How much address space a heap may take beyond its need. 0 if the calling process is limited. */
size_t kgc_owner_address_room(struct kgc_owner *owner);

/* How much more memory the owner can take before its cgroup or the machine is short. */
size_t kgc_owner_headroom(struct kgc_owner *owner);

/* Sets what poll() reports for the heap's descriptors. Callers serialise. */
void kgc_owner_set_readable(struct kgc_owner *owner, bool readable);

/* Writes one rate-limited line, with the owner's name, to the kernel log. */
void kgc_owner_log(struct kgc_owner *owner, const char *message);

#endif /* KGC_OS_OWNER_H */
