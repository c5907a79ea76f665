/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the selftests share. The harness runs each case in a process of its own,
 * so each makes its own heap, and none needs to free anything.
 */
#ifndef SELFTESTS_SUPPORT_H
#define SELFTESTS_SUPPORT_H

#include <kgc.h>
#include <pthread.h>
#include <sys/types.h>

#define KIB		((size_t)1 << 10)
#define MIB		((size_t)1 << 20)
#define NOINLINE	__attribute__((noinline))

/* Like ASSERT_TRUE(), but for any thread or child: it needs no harness, and aborts. */
#define CHECK(condition) \
	((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) void check_failed(const char *file, int line, const char *condition);

/* The native build has no device, and its collector lives inside the process. */
bool is_native(void);

/* @normal, or @slow on a kernel where tests should scale down. */
size_t scaled(size_t normal, size_t slow);

/* The number in the environment variable @name, or @fallback if it is not set. */
uint64_t env_number(const char *name, uint64_t fallback);

/* A xorshift generator. @state may start as anything. */
uint64_t next_random(uint64_t *state);

#define NOBODY	65534

/* Gives up root for good, and takes the user and group NOBODY. */
void become_nobody(void);

pthread_t start_thread(void *(*run)(void *arg), void *arg);
void *join_thread(pthread_t thread);

/* Zeroed memory that a forked child shares with its parent. */
void *map_shared(size_t bytes);

/* Flags and counters between threads. Waiting calls no helper of kgc's. */
void raise_count(int *count);
int read_count(const int *count);
void wait_for_count(const int *count, int at_least);

/* These abort where the function of <kgc.h> would return an error. */
void make_heap(size_t max_bytes);

/* Only this one trims itself when idle, which on a slow guest can be in mid-test. */
void make_idling_heap(size_t max_bytes);
struct kgc_stats heap_stats(void);
size_t bytes_live(void);
void collect_full(int times);
void collect_minor(int times);

/* Minor and full cycles together. */
uint64_t cycles_done(void);

/* Allocates and drops small objects full of a byte that is not zero. */
void make_garbage(size_t bytes);

/* Garbage that has grown old is what makes the collector start a full cycle by itself. */
void make_old_garbage(size_t bytes);

/* An address in a form that the collector does not take for a pointer. */
static inline uintptr_t hide(const void *pointer)
{
	uintptr_t hidden = ~(uintptr_t)pointer;

	/* Or the optimizer could keep the pointer, and invert it later. */
	__asm__ __volatile__("" : "+r"(hidden));
	return hidden;
}

static inline void *reveal(uintptr_t hidden)
{
	__asm__ __volatile__("" : "+r"(hidden));
	return (void *)~hidden;
}

/* Clears the dead frames below the caller's, and the registers that a call may change. */
void scrub_stack(void);

/* Scrubs the stack, runs a cycle of each kind, and returns what they left alive. */
size_t surviving_bytes(void);

/* A thread that runs cycles back to back: @minors_per_full minor ones, then a full one. */
struct collector {
	pthread_t thread;
	int minors_per_full;
	int cycles;
	int stop;
};

void collector_start(struct collector *collector, int minors_per_full);

/* Returns how many cycles it ran. */
int collector_stop(struct collector *collector);

/**
 * struct child - a process whose standard error is captured
 * @pid: Its number.
 * @pipe: Where its standard error arrives.
 * @exit_code: What its function returned, or -1 if a signal ended it.
 * @signal: That signal, or 0.
 * @errors: The start of what it wrote to standard error.
 */
struct child {
	pid_t pid;
	int pipe;
	int exit_code;
	int signal;
	char errors[4096];
};

/* Forks. By default the child has no heap. It dumps no core and exits with what @run returns. */
void child_start(struct child *child, int (*run)(void *arg), void *arg);
void child_wait(struct child *child);
void run_child(struct child *child, int (*run)(void *arg), void *arg);

/* These show the child's status and output when the answer is no. */
bool child_succeeded(const struct child *child);
bool child_said(const struct child *child, const char *text);

#endif /* SELFTESTS_SUPPORT_H */
