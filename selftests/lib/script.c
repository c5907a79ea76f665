// SPDX-License-Identifier: GPL-2.0
/*
 * A script's thread, its steps, and those of them that are only ioctls.
 */
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "script.h"

/* Damage can keep a handshake from ever showing. */
#define MOST_WAIT_NS	10000000

#define STACK_BYTES	(64 << 10)

uint64_t script_pick(struct script *script, uint64_t limit)
{
	uint64_t number = 0;

	for (uint64_t range = 1; range < limit && script->next < script->end; range <<= 8)
		number += *script->next++ * range;
	return limit ? number % limit : 0;
}

static void set_busy(struct script *script, uint32_t busy)
{
	__atomic_store_n(&script->block->busy, busy, __ATOMIC_SEQ_CST);
}

static bool is_armed(const struct script *script)
{
	return !__atomic_load_n(&script->block->load_limit, __ATOMIC_RELAXED);
}

static bool may_wait(unsigned long request, const struct kgc_ioc_plain *head)
{
	return request == KGC_IOC_REFILL || request == KGC_IOC_ALLOC ||
	       request == KGC_IOC_COLLECT || request == KGC_IOC_CHECK_STORE ||
	       (request == KGC_IOC_SYNC && head->flags);
}

/* The kernel may have answered for the thread, which must then take up the new state. */
static void catch_up(struct script *script)
{
	struct kgc_ioc_plain sync = { .size = sizeof(sync) };

	set_busy(script, 1);
	while (is_armed(script) &&
	       script->device->ioctl(script->device->fd, KGC_IOC_SYNC, &sync) == -ENOMEM)
		;
}

int script_ioctl(struct script *script, unsigned long request, void *arg)
{
	bool waits = may_wait(request, arg);
	int err;

	set_busy(script, !waits);
	err = script->device->ioctl(script->device->fd, request, arg);
	if (err == -EUCLEAN || err == -ENODEV)
		script->next = script->end;
	else if (waits || err)
		catch_up(script);
	return err;
}

static struct kgc_thread_block *attach(const struct script_device *device, void *stack_end)
{
	struct kgc_ioc_attach arg = {
		.size = sizeof(arg),
		.stack_start = (uintptr_t)stack_end - STACK_BYTES,
		.stack_end = (uintptr_t)stack_end,
	};

	return device->ioctl(device->fd, KGC_IOC_ATTACH, &arg) ? NULL : (void *)arg.out_block;
}

static uint32_t pick_cycle(struct script *script)
{
	static const uint32_t flags[] = {
		KGC_COLLECT_MINOR, 0, KGC_COLLECT_MINOR, KGC_COLLECT_TRIM,
	};

	return flags[script_pick(script, 4)];
}

static void collect(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_COLLECT, kgc_ioc_plain, .flags = pick_cycle(script));
}

static void *call_for_cycle(void *arg)
{
	struct script *script = arg;
	struct kgc_ioc_plain plain = { sizeof(plain), script->cycle_flags };

	if (attach(script->device, __builtin_frame_address(0)))
		script->device->ioctl(script->device->fd, KGC_IOC_COLLECT, &plain);
	__atomic_store_n(&script->cycle_running, false, __ATOMIC_RELEASE);
	return NULL;
}

static bool cycle_is_running(const struct script *script)
{
	return __atomic_load_n(&script->cycle_running, __ATOMIC_ACQUIRE);
}

static void join_caller(struct script *script)
{
	if (script->has_caller)
		pthread_join(script->caller, NULL);
}

/* What follows races with the collector's work. */
static void answer(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_SYNC, kgc_ioc_plain);
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* A sanitizer takes time in proportion to the size of a new stack. */
static void start_caller(struct script *script)
{
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, 2 * STACK_BYTES);
	script->cycle_running = true;
	script->has_caller = !pthread_create(&script->caller, &attr, call_for_cycle, script);
	if (!script->has_caller)
		script->cycle_running = false;
	pthread_attr_destroy(&attr);
}

/* What follows happens while the next handshake of a cycle is open. */
static void advance_cycle(struct script *script)
{
	uint64_t deadline;

	if (!cycle_is_running(script)) {
		join_caller(script);
		script->cycle_flags = pick_cycle(script);
		start_caller(script);
	}
	answer(script);
	deadline = now_ns() + MOST_WAIT_NS;
	while (cycle_is_running(script) && !is_armed(script) && now_ns() < deadline)
		sched_yield();
}

static void drop(struct script *script)
{
	*script_object(script) = 0;
}

static void name_object(struct script *script)
{
	static const unsigned long requests[] = { KGC_IOC_PIN, KGC_IOC_UNPIN, KGC_IOC_FINALIZE };
	unsigned long request = requests[script_pick(script, 3)];

	SCRIPT_CALL(script, request, kgc_ioc_object, .address = *script_object(script));
}

static void take_finalized(struct script *script)
{
	if (!SCRIPT_CALL(script, KGC_IOC_NEXT_FINALIZED, kgc_ioc_plain))
		*script_object(script) = script_checked(script, script->block->handed);
}

/* The range is part of the script, which is scanned anyway. */
static void use_range(struct script *script)
{
	struct kgc_ioc_stack_add add = {
		.size = sizeof(add),
		.start = (uintptr_t)script->objects,
		.end = (uintptr_t)(script->objects + SCRIPT_OBJECTS),
		.used = script_pick(script, 2) ? (uintptr_t)&script->next : 0,
	};
	struct kgc_ioc_stack stack = { .size = sizeof(stack), .id = script_pick(script, 4) };

	if (!stack.id)
		script_ioctl(script, KGC_IOC_STACK_ADD, &add);
	else if (script_pick(script, 2))
		script_ioctl(script, KGC_IOC_STACK_REMOVE, &stack);
	else if (!script_ioctl(script, KGC_IOC_STACK_ENTER, &stack))
		script->block->stacks[stack.id] ^= stack.id;
}

static void set_soft_limit(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_SOFT_LIMIT, kgc_ioc_soft_limit,
		    .bytes = script_pick(script, 256) << 16);
}

static void fail_allocations(struct script *script)
{
	int skip = script_pick(script, 32), count = 1 + script_pick(script, 8);

	if (script->device->fail_allocations)
		script->device->fail_allocations(skip, count);
}

/* The weights add up to 256. */
static const struct step {
	void (*run)(struct script *script);
	unsigned int weight;
} steps[] = {
	{ script_allocate, 48 },
	{ script_store, 64 },
	{ script_load, 40 },
	{ script_allocate_many, 8 },
	{ script_make_up_type, 2 },
	{ drop, 6 },
	{ name_object, 12 },
	{ take_finalized, 4 },
	{ use_range, 4 },
	{ set_soft_limit, 1 },
	{ fail_allocations, 3 },
	{ collect, 4 },
	{ answer, 8 },
	{ advance_cycle, 28 },
	{ script_damage, 24 },
};

static const struct step *pick_step(struct script *script)
{
	const struct step *step = steps;

	for (uint64_t left = script_pick(script, 256); left >= step->weight; step++)
		left -= step->weight;
	return step;
}

static void require_health(const struct script_device *device)
{
	struct kgc_ioc_error error = { .size = sizeof(error) };

	if (device->ioctl(device->fd, KGC_IOC_ERROR, &error) || !error.out_message[0])
		return;
	fprintf(stderr, "# an honest script's heap has failed: %s\n", error.out_message);
	abort();
}

void run_script(const struct script_device *device, const uint8_t *bytes, size_t size,
		size_t honest_bytes, bool alone)
{
	struct script script = { .device = device, .next = bytes, .end = bytes + size };

	script.block = attach(device, script.objects + SCRIPT_OBJECTS);
	if (!script.block)
		return;
	script.layout = *script.block;
	catch_up(&script);
	script_add_types(&script);
	while (script.next < script.end) {
		const struct step *step = pick_step(&script);

		if (step->run != script_damage || (size_t)(script.next - bytes) > honest_bytes)
			step->run(&script);
	}
	if (alone && !script.damaged)
		require_health(device);
	set_busy(&script, 0);
	if (device->finish)
		device->finish();
	join_caller(&script);
}
