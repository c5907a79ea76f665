// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * module/os/task.h for threads that rest as thread.h describes.
 */
#include <linux/membarrier.h>

#include "os/syscall.h"
#include "os/thread.h"

/* How long a thread may take to reach the handler, once it has been signalled. */
#define ARRIVAL_NS		(200 * NSEC_PER_USEC)
#define MAX_PATIENCE_NS		NSEC_PER_SEC

/* The kernel's numbers for the clocks of a thread's user time, and of all its CPU time. */
#define THREAD_CLOCK(tid, which)	((clockid_t)(~(unsigned int)(tid) << 3 | (which)))
#define USER_TIME		5
#define ALL_TIME		4

/* A task outlives both its thread and its last reference. These wait for the former. */
static LIST_HEAD(unheld);
static DEFINE_MUTEX(unheld_lock);

/* The word of a robust mutex that the kernel knows. */
static int *futex_of(pthread_mutex_t *mutex)
{
#ifdef __GLIBC__
	return &mutex->__data.__lock;
#else
	return &mutex->__u.__i[1];
#endif
}

static bool has_exited(struct kgc_task *task)
{
	/* The kernel marks the mutex before the thread can be joined and its stack freed. */
	return smp_load_acquire(futex_of(&task->alive)) & FUTEX_OWNER_DIED;
}

static u32 read_stamp(struct kgc_task *task)
{
	/* Pairs with the exchange in publish(). */
	return smp_load_acquire(&task->stamp);
}

static void free_exited(void)
{
	struct kgc_task *task, *next;

	list_for_each_entry_safe(task, next, &unheld, link) {
		if (!has_exited(task))
			continue;
		list_del(&task->link);
		munmap((void *)(task + 1) - NATIVE_IOCTL_STACK_BYTES, NATIVE_IOCTL_STACK_BYTES);
	}
}

static void find_stack(struct kgc_task *task)
{
	pthread_attr_t attr;
	void *start;
	size_t size;

	/* The bounds only spare system calls; see native_in_own_frames(). */
	if (pthread_getattr_np(pthread_self(), &attr))
		return;
	pthread_attr_getstack(&attr, &start, &size);
	pthread_attr_destroy(&attr);
	/* An unlimited stack reports all of the space below it. */
	task->stack_end = (u64)start + size;
	task->stack_start = task->stack_end - min_t(size_t, size, SZ_1G);
}

static void watch_exit(struct kgc_task *task)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	/* musl tells the kernel only of shared ones, and so would miss a raw exit. */
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	WARN_ON(pthread_mutex_init(&task->alive, &attr) || pthread_mutex_lock(&task->alive));
	pthread_mutexattr_destroy(&attr);
}

struct kgc_task *native_task_create(void)
{
	/* Through the C library, so that a sanitizer forgets the memory's last user. */
	void *stack = mmap(NULL, NATIVE_IOCTL_STACK_BYTES, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
	struct kgc_task *task = (struct kgc_task *)(stack + NATIVE_IOCTL_STACK_BYTES) - 1;

	if (stack == MAP_FAILED)
		return NULL;
	sys(SYS_mprotect, stack, PAGE_SIZE, PROT_NONE);
	task->tid = sys(SYS_gettid);
	sys(SYS_sigaltstack, NULL, &task->signal_stack);
	find_stack(task);
	watch_exit(task);

	mutex_lock(&unheld_lock);
	free_exited();
	list_add(&task->link, &unheld);
	mutex_unlock(&unheld_lock);
	native_self = task;
	return task;
}

/* In a forked child. The parent's tasks stay mapped, since a handler may be using one. */
void native_tasks_forget(void)
{
	native_self = NULL;
	INIT_LIST_HEAD(&unheld);
	mutex_init(&unheld_lock);
}

struct kgc_task *kgc_task_get_current(void)
{
	struct kgc_task *task = native_self;

	sys_sigmask(SIG_UNBLOCK, native_signal_bit());
	mutex_lock(&unheld_lock);
	if (!task->holders++)
		list_del(&task->link);
	mutex_unlock(&unheld_lock);
	return task;
}

void kgc_task_put(struct kgc_task *task)
{
	mutex_lock(&unheld_lock);
	if (!--task->holders)
		list_add(&task->link, &unheld);
	free_exited();
	mutex_unlock(&unheld_lock);
}

unsigned long kgc_task_current_key(void)
{
	return (unsigned long)native_self;
}

int kgc_task_id(struct kgc_task *task)
{
	return task->tid;
}

bool kgc_task_gone(struct kgc_task *task, struct kgc_process *process)
{
	if (!has_exited(task))
		return false;
	tsan_acquire(task);
	return true;
}

void kgc_task_fence(struct kgc_task *task)
{
	shim_store_load_fence();
	/* A rest begins and ends with a full barrier. */
	if (task != native_self && !(read_stamp(task) & 1))
		WARN_ON(sys(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED));
}

u64 kgc_task_pointer_guard(void)
{
	return arch_pointer_guard();
}

u64 kgc_task_scan_current(kgc_words_fn *fn, void *arg, u64 *signal_stack_end)
{
	const struct native_rest *entry = native_self->entry;

	fn(arg, 0, entry->words, ARRAY_SIZE(entry->words));
	*signal_stack_end = native_signal_stack_end(entry->sp);
	return entry->sp;
}

static bool is_asleep(const struct kgc_task *task)
{
	char path[64], stat[64];
	const char *name_end;

	snprintf(path, sizeof(path), "/proc/self/task/%d/stat", task->tid);
	sys_read_text(path, stat, sizeof(stat));
	name_end = __builtin_strrchr(stat, ')');
	return name_end && !strncmp(name_end, ") S", 3);
}

/* So some attempt finds it still held, however late it comes and however deep its stack. */
static void lengthen_patience(struct kgc_task *task)
{
	WRITE_ONCE(task->patience_ns, min(2 * READ_ONCE(task->patience_ns), MAX_PATIENCE_NS));
}

static void send_signal(struct kgc_task *task)
{
	/* An exec discards a timer's pending signal. Any other would kill the new program. */
	siginfo_t info = { .si_signo = native_signal, .si_code = SI_TIMER };

	if (xchg(&task->signalled, 1))
		return;
	lengthen_patience(task);
	/* Pairs with the barrier in native_rest_begin(). */
	if ((READ_ONCE(task->stamp) & 1) ||
	    sys(SYS_rt_tgsigqueueinfo, sys(SYS_getpid), task->tid, native_signal, &info))
		WRITE_ONCE(task->signalled, 0);
}

static s64 read_time(const struct kgc_task *task, int which)
{
	struct timespec time = {};

	sys(SYS_clock_gettime, THREAD_CLOCK(task->tid, which), &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

bool kgc_task_snapshot_begin(struct kgc_task *task, struct kgc_snapshot *snapshot, bool insist)
{
	const struct kgc_snapshot *registers = &task->registers;
	u32 stamp = read_stamp(task);

	if (!(stamp & 1)) {
		if (READ_ONCE(task->in_ioctl) || has_exited(task) || !(insist || is_asleep(task)))
			return false;
		/* A thread that arrives too late stays held, for the next attempt to find. */
		WRITE_ONCE(task->held, 1);
		send_signal(task);
		sys_futex_wait(&task->signalled, 1, ARRIVAL_NS);
		stamp = read_stamp(task);
		if (!(stamp & 1))
			return false;
	} else if (insist) {
		WRITE_ONCE(task->held, 1);
	}

	tsan_acquire(task);
	/* A thread that rests has no signal frame in the making, and no handler about to run. */
	memset(snapshot, 0, offsetof(struct kgc_snapshot, words));
	snapshot->stamp = stamp;
	snapshot->sp = READ_ONCE(registers->sp);
	snapshot->signal_stack_end = READ_ONCE(registers->signal_stack_end);
	snapshot->in_syscall = READ_ONCE(registers->in_syscall);
	snapshot->computed_ns = 2 * read_time(task, USER_TIME) - read_time(task, ALL_TIME);
	snapshot->nr_general = READ_ONCE(registers->nr_general);
	snapshot->nr_words = READ_ONCE(registers->nr_words);
	for (unsigned int i = 0; i < snapshot->nr_words; i++)
		snapshot->words[i] = READ_ONCE(registers->words[i]);
	if (read_stamp(task) == stamp)
		return true;
	native_release(task);
	return false;
}

bool kgc_task_snapshot_end(struct kgc_task *task, const struct kgc_snapshot *snapshot)
{
	bool still;

	/* Pairs with the barrier in withdraw(). */
	shim_store_load_fence();
	still = READ_ONCE(task->stamp) == snapshot->stamp;
	if (still)
		WRITE_ONCE(task->patience_ns, NATIVE_PATIENCE_NS);
	else
		lengthen_patience(task);
	native_release(task);
	return still;
}
