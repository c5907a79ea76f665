// SPDX-License-Identifier: GPL-2.0
/*
 * module/os/runner.h as POSIX threads.
 */
#include <stdlib.h>
#include <unistd.h>

#include "os/process.h"
#include "os/runner.h"
#include "os/syscall.h"
#include "os/thread.h"

#define STACK_BYTES		SZ_1M
#define LAST_THREAD_POLL_US	10000

#ifdef KGC_TSAN
#define SANITIZER_THREADS	1
#else
#define SANITIZER_THREADS	0
#endif

struct kgc_runner {
	struct task_struct task;
	struct kgc_owner *owner;
	unsigned int index;
	void (*fn)(void *arg);
	void *arg;
	pthread_t thread;
	cpu_set_t cpus;
};

/* Counts the runners whose threads certainly exist. */
static atomic_t nr_running;
static pthread_key_t main_thread_key;

static void set_cpus(struct kgc_runner *runner, const cpu_set_t *cpus)
{
	if (CPU_EQUAL(cpus, &runner->cpus))
		return;
	runner->cpus = *cpus;
	sched_setaffinity(0, sizeof(*cpus), cpus);
}

static void *run(void *arg)
{
	struct kgc_runner *runner = arg;
	char name[16];

	atomic_inc(&nr_running);
	current = &runner->task;
	snprintf(name, sizeof(name), "kgc/%u", runner->index);
	pthread_setname_np(pthread_self(), name);
	sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){});
	set_cpus(runner, &runner->owner->cpus);
	runner->fn(runner->arg);
	atomic_dec(&nr_running);
	return NULL;
}

static int start_thread(pthread_t *thread, void *(*fn)(void *arg), void *arg)
{
	pthread_attr_t attr;
	sigset_t signals;
	int err;

	sigfillset(&signals);
#if defined(KGC_TSAN) || defined(KGC_ASAN)
	/* A fault that is blocked would kill without a report. */
	sigdelset(&signals, SIGSEGV);
	sigdelset(&signals, SIGBUS);
#endif
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	err = pthread_attr_setsigmask_np(&attr, &signals) ?: pthread_create(thread, &attr, fn, arg);
	pthread_attr_destroy(&attr);
	return err;
}

struct kgc_runner *kgc_runner_start(struct kgc_owner *owner, unsigned int index,
				    void (*fn)(void *arg), void *arg)
{
	struct kgc_runner *runner = kmalloc(sizeof(*runner), GFP_KERNEL);

	if (!runner)
		return ERR_PTR(-ENOMEM);
	*runner = (struct kgc_runner){ .owner = owner, .index = index, .fn = fn, .arg = arg };
	if (!start_thread(&runner->thread, run, runner))
		return runner;
	kfree(runner);
	return ERR_PTR(-ENOMEM);
}

void kgc_runner_interrupt(struct kgc_runner *runner)
{
	shim_kill(&runner->task);
}

void kgc_runner_join(struct kgc_runner *runner)
{
	WARN_ON(pthread_join(runner->thread, NULL));
	kfree(runner);
}

void kgc_runner_avoid(struct kgc_runner *runner, const struct cpumask *busy)
{
	const cpu_set_t *allowed = &runner->owner->cpus;
	cpu_set_t others = *allowed;
	unsigned long cpu;

	for_each_set_bit(cpu, busy->bits, nr_cpu_ids)
		CPU_CLR(cpu, &others);
	set_cpus(runner, CPU_COUNT(&others) ? &others : allowed);
}

static long count_threads(void)
{
	static const char label[] = "\nThreads:";
	char status[PAGE_SIZE];
	const char *line;

	sys_read_text("/proc/self/status", status, sizeof(status));
	line = __builtin_strstr(status, label);
	return line ? strtol(line + strlen(label), NULL, 10) : LONG_MAX;
}

/* A process ends with its last thread, and runners must not count as that. */
static void *await_last_thread(void *unused)
{
	/* This thread, and the main thread's zombie. */
	const int others = 2 + SANITIZER_THREADS;
	int runners;

	do {
		usleep(LAST_THREAD_POLL_US);
		runners = atomic_read(&nr_running);
	} while (count_threads() > runners + others || runners != atomic_read(&nr_running));
	exit(0);
}

static void on_main_thread_exit(void *unused)
{
	pthread_t thread;

	WARN_ON(start_thread(&thread, await_last_thread, NULL));
}

static __attribute__((constructor)) void watch_main_thread(void)
{
	WARN_ON(pthread_key_create(&main_thread_key, on_main_thread_exit));
	pthread_setspecific(main_thread_key, &main_thread_key);
}

void native_runners_forget(void)
{
	atomic_set(&nr_running, 0);
	pthread_setspecific(main_thread_key, &main_thread_key);
}
