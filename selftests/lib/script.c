// SPDX-License-Identifier: GPL-2.0
/*
 * A script's thread and its child, and the choice of its steps.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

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
	switch (request) {
	case KGC_IOC_REFILL:
	case KGC_IOC_ALLOC:
	case KGC_IOC_COLLECT:
	case KGC_IOC_CHECK_STORE:
	case KGC_IOC_EXTERNAL:
	case KGC_IOC_SNAPSHOT_BEGIN:
	case KGC_IOC_SNAPSHOT_READ:
	case KGC_IOC_FORK:
		return true;
	default:
		return request == KGC_IOC_SYNC && head->flags;
	}
}

/* The kernel may have answered for the thread, which must then take up the new state. */
static void catch_up(struct script *script)
{
	struct kgc_ioc_plain sync = { .size = sizeof(sync) };

	set_busy(script, 1);
	while (is_armed(script) &&
	       script->device->ioctl(script->fd, KGC_IOC_SYNC, &sync) == -ENOMEM)
		;
}

int script_ioctl_on(struct script *script, int fd, unsigned long request, void *arg)
{
	bool waits = may_wait(request, arg);
	int err;

	/* The cycle would wait for the script to read, while the script waits for the cycle. */
	if (waits && request != KGC_IOC_SNAPSHOT_READ)
		script_drop_snapshot(script);
	set_busy(script, !waits);
	err = script->device->ioctl(fd, request, arg);
	if (fd == script->fd && (err == -EUCLEAN || err == -ENODEV))
		script->next = script->end;
	else if (waits || err)
		catch_up(script);
	return err;
}

static struct kgc_thread_block *attach(const struct script *script, void *stack_end)
{
	struct kgc_ioc_attach arg = {
		.size = sizeof(arg),
		.stack_start = (uintptr_t)stack_end - STACK_BYTES,
		.stack_end = (uintptr_t)stack_end,
	};

	if (script->device->ioctl(script->fd, KGC_IOC_ATTACH, &arg))
		return NULL;
	return (void *)arg.out_block;
}

static uint32_t pick_cycle(struct script *script)
{
	static const uint32_t flags[] = {
		KGC_COLLECT_MINOR, 0, KGC_COLLECT_MINOR, KGC_COLLECT_TRIM,
	};

	return flags[script_pick(script, 4)];
}

void script_collect(struct script *script)
{
	SCRIPT_CALL(script, KGC_IOC_COLLECT, kgc_ioc_plain, .flags = pick_cycle(script));
}

static void *call_for_cycle(void *arg)
{
	struct script *script = arg;
	struct kgc_ioc_plain plain = { sizeof(plain), script->cycle_flags };

	if (attach(script, __builtin_frame_address(0)))
		script->device->ioctl(script->fd, KGC_IOC_COLLECT, &plain);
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
	script->has_caller = false;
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

	/* The C library does not know of that fork, so it cannot start a thread. */
	if (script->is_forked) {
		script_collect(script);
		return;
	}
	if (!cycle_is_running(script)) {
		join_caller(script);
		script->cycle_flags = pick_cycle(script);
		start_caller(script);
	}
	answer(script);
	/* A snapshot's cycle has no more handshakes once it waits for its reader. */
	deadline = now_ns() + (script->ticket ? MOST_WAIT_NS / 32 : MOST_WAIT_NS);
	while (cycle_is_running(script) && !is_armed(script) && now_ns() < deadline)
		sched_yield();
}

static void drop(struct script *script)
{
	*script_object(script) = 0;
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
	{ script_allocate, 44 },
	{ script_store, 56 },
	{ script_load, 32 },
	{ script_allocate_many, 8 },
	{ script_make_up_type, 2 },
	{ drop, 6 },
	{ script_name_object, 10 },
	{ script_take_finalized, 3 },
	{ script_use_range, 3 },
	{ script_give_notice, 3 },
	{ script_call_any, 24 },
	{ fail_allocations, 3 },
	{ script_collect, 3 },
	{ answer, 7 },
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

static void require_health(const struct script *script)
{
	struct kgc_ioc_error error = { .size = sizeof(error) };

	if (!script->alone || script->damaged ||
	    script->device->ioctl(script->fd, KGC_IOC_ERROR, &error) || !error.out_message[0])
		return;
	fprintf(stderr, "# an honest script's heap has failed: %s\n", error.out_message);
	abort();
}

static bool enter_heap(struct script *script)
{
	struct kgc_thread_block *parents = script->block;

	script->block = attach(script, script->objects + SCRIPT_OBJECTS);
	if (!script->block)
		return false;
	/* Another member may have damaged a child's block already. Only its log is elsewhere. */
	if (parents)
		script->layout.log += (uintptr_t)script->block - (uintptr_t)parents;
	else
		script->layout = *script->block;
	catch_up(script);
	return true;
}

static void leave_heap(struct script *script)
{
	require_health(script);
	script_drop_snapshot(script);
	set_busy(script, 0);
	if (script->device->finish)
		script->device->finish();
	join_caller(script);
}

static void run_steps(struct script *script)
{
	while (script->next < script->end) {
		const struct step *step = pick_step(script);

		if (step->run != script_damage || script->next > script->honest_end)
			step->run(script);
	}
}

static void close_files(struct script *script)
{
	if (script->eventfd >= 0)
		close(script->eventfd);
	if (script->memory_fd >= 0)
		close(script->memory_fd);
}

/* The objects are where they were, since the thread that attaches first has the same stack. */
static bool enter_child(struct script *script, int fd)
{
	script->fd = fd;
	script->cycle_running = false;
	if (!script_inherit(script->device, fd) && enter_heap(script))
		return true;
	script->block = NULL;
	script->next = script->end;
	return false;
}

static void end_child(struct script *script)
{
	int status;

	if (!script->child)
		return;
	kill(script->child, SIGKILL);
	if (waitpid(script->child, &status, 0) != script->child ||
	    (status && WTERMSIG(status) != SIGKILL)) {
		fprintf(stderr, "# a script's child has crashed\n");
		abort();
	}
	script->child = 0;
}

/* The C library's fork() would run the handlers of <kgc.h>, which make a copy of their own. */
static void fork_child(struct script *script, int fd)
{
	pid_t parent = getpid(), pid;

	set_busy(script, 0);
	end_child(script);
	pid = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (pid) {
		script->child = pid > 0 ? pid : 0;
		script->device->close(fd);
		catch_up(script);
		return;
	}
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(0);
	script->is_forked = true;
	script->has_caller = false;
	/* It names the parent. */
	if (script->memory_fd >= 0)
		close(script->memory_fd);
	script->memory_fd = -1;
	if (enter_child(script, fd)) {
		run_steps(script);
		set_busy(script, 0);
	}
	end_child(script);
	_exit(0);
}

void script_hand_over(struct script *script, int fd)
{
	if (!script->device->abandon) {
		fork_child(script, fd);
		return;
	}
	leave_heap(script);
	script->device->abandon(fd);
	enter_child(script, fd);
}

void run_script(const struct script_device *device, const uint8_t *bytes, size_t size,
		size_t honest_bytes, bool alone)
{
	struct script script = {
		.device = device,
		.fd = device->fd,
		.next = bytes,
		.honest_end = bytes + (honest_bytes < size ? honest_bytes : size),
		.end = bytes + size,
		.alone = alone,
		.eventfd = -1,
		.memory_fd = -1,
	};

	if (!enter_heap(&script))
		return;
	script_add_types(&script);
	run_steps(&script);
	if (script.block)
		leave_heap(&script);
	end_child(&script);
	close_files(&script);
}
