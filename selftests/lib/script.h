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

#include "access.h"

#define SCRIPT_OBJECTS	8
#define SCRIPT_TYPES	8

/* What KGC_IOC_INIT must be given: a word with any other low bits is an immediate. */
#define SCRIPT_TAGGING	((struct kgc_tagging){ .low_tags = 1 << 0 | 1 << 2 })

/**
 * struct script_device - a heap that is mapped
 * @fd: Its descriptor.
 * @ioctl: Returns 0 or a negative errno.
 * @fail_allocations: If given, makes @count of the kernel's fail after the next @skip.
 * @finish: If given, is called after the last step, while a cycle may be running.
 */
struct script_device {
	int fd;
	long (*ioctl)(int fd, unsigned long request, void *arg);
	void (*fail_allocations)(int skip, int count);
	void (*finish)(void);
};

/**
 * struct script - one thread's run. It lies on that thread's stack.
 * @objects: The addresses that the steps work on, or 0. The stack is scanned up to their
 *	end, since the rest would only feed the slow search for derived pointers.
 * @device: The heap.
 * @next: The bytes that are left.
 * @end: Their end.
 * @block: The thread's own.
 * @layout: A copy of it from before any damage, for the parts that never change.
 * @types: The numbers of its types. The last is whichever it has made up last.
 * @damaged: A step has broken the rules.
 * @has_caller: @caller has yet to be joined.
 * @caller: Waits for a cycle in the background.
 * @cycle_flags: For that cycle.
 * @cycle_running: Until it is over.
 */
struct script {
	uint64_t objects[SCRIPT_OBJECTS];
	const struct script_device *device;
	const uint8_t *next;
	const uint8_t *end;
	struct kgc_thread_block *block;
	struct kgc_thread_block layout;
	uint32_t types[SCRIPT_TYPES];
	bool damaged;
	bool has_caller;
	pthread_t caller;
	uint32_t cycle_flags;
	bool cycle_running;
};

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
int script_ioctl(struct script *script, unsigned long request, void *arg);

#define SCRIPT_CALL(script, request, type, ...) \
	script_ioctl(script, request, &(struct type){ .size = sizeof(struct type), __VA_ARGS__ })

void script_add_types(struct script *script);
void script_make_up_type(struct script *script);
void script_allocate(struct script *script);
void script_allocate_many(struct script *script);
void script_load(struct script *script);
void script_store(struct script *script);
void script_damage(struct script *script);

#endif /* SELFTESTS_SCRIPT_H */
