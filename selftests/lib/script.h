/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Any string of bytes as a program for a heap, for the fuzzer and for the guests.
 *
 * Most steps are those of an honest mutator. The others damage whatever the owner
 * can write. They use the ABI directly, since the header's helpers abort when the
 * heap fails. The thread stays busy except in calls that wait, so a handshake
 * stays open until the script's next ioctl, and the script chooses its phases.
 */
#ifndef SELFTESTS_SCRIPT_H
#define SELFTESTS_SCRIPT_H

#include <linux/kgc.h>
#include <pthread.h>
#include <sys/types.h>

#include "access.h"

#define SCRIPT_OBJECTS	8
#define SCRIPT_TYPES	8

/* What KGC_IOC_INIT must be given: a word with any other low bits is an immediate. */
#define SCRIPT_TAGGING	((struct kgc_tagging){ .low_tags = 1 << 0 | 1 << 2 })

/**
 * struct script_device - a heap that is mapped
 * @fd: Its descriptor.
 * @ioctl: Returns 0 or a negative errno.
 * @map: Makes the mappings that @init lacks. Returns the same.
 * @close: Closes a descriptor from KGC_IOC_FORK.
 * @fail_allocations: If given, makes @count of the kernel's fail after the next @skip.
 * @finish: If given, is called after the last step, while a cycle may be running.
 * @abandon: If given, frees the heap after @finish, so that the script can go on in the same
 *	process as its own child. It takes over @child_fd. Without it, the script really forks.
 */
struct script_device {
	int fd;
	long (*ioctl)(int fd, unsigned long request, void *arg);
	int (*map)(int fd, const struct kgc_ioc_init *init);
	int (*close)(int fd);
	void (*fail_allocations)(int skip, int count);
	void (*finish)(void);
	void (*abandon)(int child_fd);
};

/**
 * struct script - one thread's run. It lies on that thread's stack.
 * @objects: The addresses that the steps work on, or 0. The stack is scanned up to their
 *	end, since the rest would only feed the slow search for derived pointers.
 * @device: The heap.
 * @fd: Its descriptor, which is another in a child.
 * @next: The bytes that are left.
 * @end: Their end.
 * @honest_end: Damage before this is skipped.
 * @alone: No other script is in the heap.
 * @block: The thread's own.
 * @layout: A copy of it from before any damage, for the parts that never change.
 * @types: The numbers of its types. The last is whichever it has made up last.
 * @damaged: A step has broken the rules.
 * @has_caller: @caller has yet to be joined.
 * @caller: Waits for a cycle in the background.
 * @cycle_flags: For that cycle.
 * @cycle_running: Until it is over.
 * @queue: The number of its latest finalization queue, or 0.
 * @ticket: That of its snapshot, or 0 if none is open.
 * @walks: That snapshot is a walk.
 * @eventfd: For its queues, or -1 until it is needed.
 * @memory_fd: Its own /proc/self/mem, likewise.
 * @forks: How many it has made, with those of its ancestors.
 * @child: The process that it has forked last, or 0.
 * @is_forked: It runs in such a process.
 */
struct script {
	uint64_t objects[SCRIPT_OBJECTS];
	const struct script_device *device;
	int fd;
	const uint8_t *next;
	const uint8_t *end;
	const uint8_t *honest_end;
	bool alone;
	struct kgc_thread_block *block;
	struct kgc_thread_block layout;
	uint32_t types[SCRIPT_TYPES];
	bool damaged;
	bool has_caller;
	pthread_t caller;
	uint32_t cycle_flags;
	bool cycle_running;
	uint32_t queue;
	uint64_t ticket;
	bool walks;
	int eventfd;
	int memory_fd;
	int forks;
	pid_t child;
	bool is_forked;
};

/* An ioctl, the size of its struct, and a step that makes a well-formed call of it. */
struct script_ioctl {
	unsigned long request;
	size_t size;
	void (*step)(struct script *script);
};

extern const struct script_ioctl script_ioctls[];
extern const size_t script_nr_ioctls;

/*
 * Runs until the bytes or the heap end, and skips any damage in the first
 * @honest_bytes. Aborts if the heap fails, undamaged, in a run that is @alone in it.
 */
void run_script(const struct script_device *device, const uint8_t *bytes, size_t size,
		size_t honest_bytes, bool alone);

/* The rest is shared by the script's own files. */

/* A number below @limit, which is at most 2^32. It is 0 once the bytes have run out. */
uint64_t script_pick(struct script *script, uint64_t limit);

static inline uint64_t *script_object(struct script *script)
{
	return &script->objects[script_pick(script, SCRIPT_OBJECTS)];
}

/* After damage the block or a slot may say anything. Returns 0 unless it is in the heap. */
static inline uint64_t script_checked(const struct script *script, uint64_t address)
{
	uint64_t offset = address - script->layout.base;

	return offset < script->layout.heap_bytes && !(offset % sizeof(uint64_t)) ? address : 0;
}

/* The words in the payload of @object, going by its header. */
size_t script_words(uint64_t object);
int script_ioctl_on(struct script *script, int fd, unsigned long request, void *arg);

static inline int script_ioctl(struct script *script, unsigned long request, void *arg)
{
	return script_ioctl_on(script, script->fd, request, arg);
}

#define SCRIPT_CALL(script, request, type, ...) \
	script_ioctl(script, request, &(struct type){ .size = sizeof(struct type), __VA_ARGS__ })

static inline const struct script_ioctl *script_any_ioctl(struct script *script)
{
	return &script_ioctls[script_pick(script, script_nr_ioctls)];
}

void script_give_notice(struct script *script);
void script_allocate(struct script *script);
void script_load(struct script *script);
void script_make_up_type(struct script *script);
void script_name_object(struct script *script);
void script_collect(struct script *script);
void script_take_finalized(struct script *script);
void script_use_range(struct script *script);
void script_check_store(struct script *script);
void script_begin_snapshot(struct script *script);
void script_read_snapshot(struct script *script);
void script_cancel_snapshot(struct script *script);
void script_fork(struct script *script);
void script_add_types(struct script *script);
void script_allocate_many(struct script *script);
void script_store(struct script *script);
void script_call_any(struct script *script);
void script_drop_snapshot(struct script *script);
int script_eventfd(struct script *script);
int script_own_memory(struct script *script);

/* Gives @fd, from KGC_IOC_FORK, to a child that runs the rest of the script. */
void script_hand_over(struct script *script, int fd);
int script_inherit(const struct script_device *device, int fd);

void script_damage(struct script *script);
uint64_t script_any_word(struct script *script);
void script_forge_ioctl(struct script *script);
void script_forge_ioctl_on(struct script *script, int fd, const struct script_ioctl *ioctl);
void script_misuse_fork(struct script *script);

#endif /* SELFTESTS_SCRIPT_H */
