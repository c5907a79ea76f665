// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * module/os/kthread.h as POSIX threads.
 */
#include <stdlib.h>
#include <unistd.h>

#include "os/process.h"
#include "os/kthread.h"
#include "os/syscall.h"
#include "os/thread.h"

#define STACK_BYTES		SZ_1M
#define LAST_THREAD_POLL_US	10000

#define SANITIZER_THREADS	(IS_ENABLED_TSAN ? 1 : 0)

struct kgc_kthread {
	struct task_struct task;
	struct kgc_owner *owner;
	unsigned int index;
	void (*fn)(void *arg);
	void *arg;
	pthread_t thread;
	cpu_set_t cpus;
};

/* Counts the kthreads whose threads certainly exist. */
static atomic_t nr_running;
static pthread_key_t main_thread_key;

/* Once both have happened, a thread waits for the program's last one. */
enum { MAIN_THREAD_GONE = 1 << 0, HAS_KTHREADS = 1 << 1, NEEDS_WAITER = 3 };
static atomic_t milestones;

static void pass_milestone(int milestone);

static void set_cpus(struct kgc_kthread *kthread, const cpu_set_t *cpus)
{
	if (CPU_EQUAL(cpus, &kthread->cpus))
		return;
	kthread->cpus = *cpus;
	sched_setaffinity(0, sizeof(*cpus), cpus);
}

static void *run(void *arg)
{
	struct kgc_kthread *kthread = arg;
	char name[16];

	atomic_inc(&nr_running);
	current = &kthread->task;
	snprintf(name, sizeof(name), "kgc/%u", kthread->index);
	pthread_setname_np(pthread_self(), name);
	sys(SYS_sched_setscheduler, 0, SCHED_BATCH, &(struct sched_param){});
	set_cpus(kthread, &kthread->owner->cpus);
	kthread->fn(kthread->arg);
	atomic_dec(&nr_running);
	return NULL;
}

/* The thread inherits the mask, and so takes none of the signals that are meant for the program. */
static int start_thread(pthread_t *thread, void *(*fn)(void *arg), void *arg)
{
	u64 before = sys_sigmask(SIG_BLOCK, native_program_signals() | native_signal_bit());
	pthread_attr_t attr;
	int err;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	err = pthread_create(thread, &attr, fn, arg);
	pthread_attr_destroy(&attr);
	sys_sigmask(SIG_SETMASK, before);
	return -err;
}

struct kgc_kthread *kgc_kthread_start(struct kgc_owner *owner, unsigned int index,
				      void (*fn)(void *arg), void *arg)
{
	struct kgc_kthread *kthread = kmalloc(sizeof(*kthread), GFP_KERNEL);
	int err;

	if (!kthread)
		return ERR_PTR(-ENOMEM);
	*kthread = (struct kgc_kthread){ .owner = owner, .index = index, .fn = fn, .arg = arg };
	err = start_thread(&kthread->thread, run, kthread);
	if (err) {
		kfree(kthread);
		return ERR_PTR(err);
	}
	pass_milestone(HAS_KTHREADS);
	return kthread;
}

void kgc_kthread_interrupt(struct kgc_kthread *kthread)
{
	shim_kill(&kthread->task);
}

void kgc_kthread_join(struct kgc_kthread *kthread)
{
	WARN_ON(pthread_join(kthread->thread, NULL));
	kfree(kthread);
}

/* These are the process's own threads, which its cgroup freezes and throttles. */
void kgc_kthread_pause(void)
{
}

void kgc_kthread_avoid(struct kgc_kthread *kthread, const struct cpumask *busy)
{
	const cpu_set_t *allowed = &kthread->owner->cpus;
	cpu_set_t others = *allowed;
	unsigned long cpu;

	for_each_set_bit(cpu, busy->bits, nr_cpu_ids)
		CPU_CLR(cpu, &others);
	if (!CPU_COUNT(&others) || !cpumask_test_cpu(raw_smp_processor_id(), busy))
		return;
	set_cpus(kthread, &others);
	set_cpus(kthread, allowed);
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

/* A process ends with its last thread, and kthreads must not count as that. */
static void *await_last_thread(void *unused)
{
	/* This thread, and the main thread's zombie. */
	const int others = 2 + SANITIZER_THREADS;
	int kthreads;

	do {
		usleep(LAST_THREAD_POLL_US);
		kthreads = atomic_read(&nr_running);
	} while (count_threads() > kthreads + others || kthreads != atomic_read(&nr_running));
	exit(0);
}

static void pass_milestone(int milestone)
{
	int before = atomic_fetch_or(milestone, &milestones);
	pthread_t thread;

	if (before != NEEDS_WAITER && (before | milestone) == NEEDS_WAITER)
		WARN_ON(start_thread(&thread, await_last_thread, NULL));
}

static void on_main_thread_exit(void *unused)
{
	pass_milestone(MAIN_THREAD_GONE);
}

/* If another thread has loaded the library, the main thread is out of reach. */
static void watch_main_thread(void)
{
	static bool has_key;

	if (sys(SYS_gettid) != sys(SYS_getpid))
		return;
	has_key = has_key || !pthread_key_create(&main_thread_key, on_main_thread_exit);
	if (has_key)
		pthread_setspecific(main_thread_key, &main_thread_key);
}

void native_runners_reset(void)
{
	atomic_set(&nr_running, 0);
	atomic_set(&milestones, 0);
	watch_main_thread();
}
