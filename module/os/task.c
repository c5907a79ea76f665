// SPDX-License-Identifier: GPL-2.0
/*
 * A thread that is off its CPU has all of its registers in memory: the general ones
 * on its kernel stack, and the vector ones in its task_struct. Nothing holds it
 * there. Instead its count of context switches shows afterwards whether it ran.
 */
#include <linux/ptrace.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/uaccess.h>
#include <linux/unistd.h>

#include "os/compat.h"
#include "os/kthread.h"
#include "os/process.h"
#include "os/task.h"

/* Covers every register file but that of arm64's SME. */
#define SIGNAL_FRAME_BYTES	SZ_16K

struct kgc_task {
	struct task_struct *task;
	pid_t id;
};

/* The source may be freed meanwhile, but only if the thread runs, which voids the snapshot. */
static void add_words(struct kgc_snapshot *snapshot, const void *from, size_t bytes)
{
	size_t count = min_t(size_t, bytes / sizeof(u64), KGC_SNAPSHOT_WORDS - snapshot->nr_words);

	if (!copy_from_kernel_nofault(snapshot->words + snapshot->nr_words, from,
				      count * sizeof(u64)))
		snapshot->nr_words += count;
}

#if defined(CONFIG_X86_64)

#define RED_ZONE_BYTES		128
#define GENERAL_BYTES		offsetof(struct pt_regs, orig_ax)
#define STACK_TOP_OFFSET	(THREAD_SIZE - TOP_OF_KERNEL_STACK_PADDING)

/* Its place in glibc's thread control block. Under another library the word does no harm. */
#define POINTER_GUARD_AT	0x30

u64 kgc_task_pointer_guard(void)
{
	u64 guard;

	/* The task's own copy of the base may be out of date while it runs. */
	return get_user(guard, (u64 __user *)(kgc_read_fs_base() + POINTER_GUARD_AT)) ? 0 : guard;
}

static void add_general_registers(struct kgc_snapshot *snapshot, struct pt_regs *regs)
{
	add_words(snapshot, regs, GENERAL_BYTES);
}

static void add_vector_registers(struct kgc_snapshot *snapshot, struct task_struct *task)
{
	struct fpstate *state = READ_ONCE(kgc_task_fpu(task)->fpstate);

	add_words(snapshot, &state->regs, READ_ONCE(state->size));
}

/* The system call by which the thread entered the kernel, or -1. */
static long entering_syscall(struct pt_regs *regs)
{
	return READ_ONCE_NOCHECK(regs->orig_ax);
}

/* Whether that has yet to return, so that no signal is being delivered. */
static bool syscall_is_running(struct pt_regs *regs)
{
	return READ_ONCE_NOCHECK(regs->ax) == -ENOSYS;
}

#elif defined(CONFIG_ARM64)

#define RED_ZONE_BYTES		0
#define GENERAL_BYTES		offsetof(struct pt_regs, sp)
#define STACK_TOP_OFFSET	THREAD_SIZE

u64 kgc_task_pointer_guard(void)
{
	return 0;
}

static void add_general_registers(struct kgc_snapshot *snapshot, struct pt_regs *regs)
{
	add_words(snapshot, regs, GENERAL_BYTES);
	/* A call that is to be restarted has an error code in place of its first argument. */
	add_words(snapshot, &regs->orig_x0, sizeof(regs->orig_x0));
}

static void add_vector_registers(struct kgc_snapshot *snapshot, struct task_struct *task)
{
	void *sve = READ_ONCE(task->thread.sve_state);

	add_words(snapshot, task->thread.uw.fpsimd_state.vregs,
		  sizeof(task->thread.uw.fpsimd_state.vregs));
	if (sve)
		add_words(snapshot, sve, SVE_NUM_ZREGS * task->thread.vl[ARM64_VEC_SVE]);
}

/* The system call by which the thread entered the kernel, or -1. */
static long entering_syscall(struct pt_regs *regs)
{
	s32 number = NO_SYSCALL;

	copy_from_kernel_nofault(&number, &regs->syscallno, sizeof(number));
	return number;
}

/* Delivering a signal forgets the call's number. */
static bool syscall_is_running(struct pt_regs *regs)
{
	return true;
}

#else
#error "kgc supports x86-64 and arm64"
#endif

struct kgc_task *kgc_task_get_current(void)
{
	struct kgc_task *task = kmalloc(sizeof(*task), GFP_KERNEL_ACCOUNT);

	if (task) {
		task->task = get_task_struct(current);
		task->id = task_pid_vnr(current);
	}
	return task;
}

void kgc_task_put(struct kgc_task *task)
{
	put_task_struct(task->task);
	kfree(task);
}

unsigned long kgc_task_current_key(void)
{
	/* Not sizeof: x86 allocates only as much of the last member as its CPU needs. */
	return (unsigned long)current / rounddown_pow_of_two(offsetof(struct task_struct, thread));
}

int kgc_task_id(struct kgc_task *task)
{
	return task->id;
}

/* The objects of the robust mutexes that it holds must stay until its exit has marked those. */
bool kgc_task_gone(struct kgc_task *task, struct kgc_process *process)
{
	if ((!(READ_ONCE(task->task->flags) & PF_EXITING) ||
	     kgc_task_has_robust_list(task->task)) &&
	    READ_ONCE(task->task->mm) == process->mm)
		return false;
	/*
	 * Pairs with the locks that the thread takes on its way to either change.
	 * Litmus: thread_gone.
	 */
	smp_mb();
	return true;
}

static bool is_on_cpu(struct task_struct *task)
{
#ifdef CONFIG_SMP
	/*
	 * Pairs with the release in the scheduler's finish_task().
	 * Litmus: fence_off_cpu, snapshot_still.
	 */
	return smp_load_acquire(&task->on_cpu);
#else
	return task == current;
#endif
}

static void fence(void *unused)
{
	/* Pairs with the first barrier in kgc_task_fence(). Litmus: fence_on_cpu. */
	smp_mb();
}

void kgc_task_fence(struct kgc_task *task)
{
	/*
	 * Pairs with fence(), or with the barrier in a context switch of the thread.
	 * Litmus: fence_on_cpu, fence_off_cpu.
	 */
	smp_mb();
	if (is_on_cpu(task->task))
		smp_call_function_single(task_cpu(task->task), fence, NULL, true);
	/*
	 * Orders the caller's reads after whichever of those it was.
	 * Litmus: fence_on_cpu, fence_off_cpu.
	 */
	smp_mb();
}

static u64 signal_stack_end_at(struct task_struct *task, u64 sp)
{
	u64 start = READ_ONCE(task->sas_ss_sp), size = READ_ONCE(task->sas_ss_size);

	return sp - start < size ? start + size : 0;
}

u64 kgc_task_scan_current(kgc_words_fn *fn, void *arg, u64 *signal_stack_end)
{
	struct pt_regs *regs = task_pt_regs(current);

	fn(arg, 0, (const u64 *)regs, GENERAL_BYTES / sizeof(u64));
	*signal_stack_end = signal_stack_end_at(current, user_stack_pointer(regs));
	return user_stack_pointer(regs) - RED_ZONE_BYTES;
}

static unsigned long switches(struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

static void find_frames(struct task_struct *task, struct pt_regs *regs,
			struct kgc_snapshot *snapshot)
{
	u64 start = READ_ONCE(task->sas_ss_sp), size = READ_ONCE(task->sas_ss_size);
	long number = entering_syscall(regs);

	snapshot->in_syscall = number >= 0 && number != __NR_rt_sigreturn;
	memset(snapshot->frames, 0, sizeof(snapshot->frames));
	if (snapshot->in_syscall && syscall_is_running(regs))
		return;
	snapshot->frames[0].start = snapshot->sp - SIGNAL_FRAME_BYTES;
	snapshot->frames[0].end = snapshot->sp;
	snapshot->frames[1].start = start + size - min_t(u64, size, SIGNAL_FRAME_BYTES);
	snapshot->frames[1].end = start + size;
}

/*
 * Kernel stacks are freed through RCU, and put_task_stack() is not exported.
 * task_pt_regs() would read the pointer a second time.
 */
static bool read_registers(struct task_struct *task, struct kgc_snapshot *snapshot)
{
	void *stack;

	rcu_read_lock();
	stack = READ_ONCE(task->stack);
	if (stack) {
		struct pt_regs *regs = (struct pt_regs *)(stack + STACK_TOP_OFFSET) - 1;
		u64 sp = READ_ONCE_NOCHECK(regs->sp);

		snapshot->nr_words = 0;
		add_general_registers(snapshot, regs);
		snapshot->nr_general = snapshot->nr_words;
		add_vector_registers(snapshot, task);
		snapshot->signal_stack_end = signal_stack_end_at(task, sp);
		snapshot->sp = sp - RED_ZONE_BYTES;
		find_frames(task, regs, snapshot);
		snapshot->signal_pending = task_sigpending(task);
		snapshot->computed_ns = READ_ONCE(task->utime) - READ_ONCE(task->stime);
	}
	rcu_read_unlock();
	return stack;
}

bool kgc_task_snapshot_begin(struct kgc_task *task, struct kgc_snapshot *snapshot, bool insist)
{
	/* Once the caller runs there, the thread does not. */
	if (insist && is_on_cpu(task->task))
		kgc_kthread_visit(task_cpu(task->task));

	snapshot->stamp = switches(task->task);
	/*
	 * Pairs with finish_task(): a switch is counted before its registers are saved.
	 * Litmus: snapshot_still.
	 */
	smp_rmb();
	return !is_on_cpu(task->task) && read_registers(task->task, snapshot);
}

bool kgc_task_snapshot_end(struct kgc_task *task, const struct kgc_snapshot *snapshot)
{
	/*
	 * Pairs with the barrier in the context switch that let the thread change its stack.
	 * Litmus: snapshot_still.
	 */
	smp_rmb();
	return !is_on_cpu(task->task) && switches(task->task) == snapshot->stamp;
}
