// SPDX-License-Identifier: GPL-2.0
/*
 * The stepped thread starts each call by sending itself SIGTRAP. From then on its
 * tracer, or its handler of that signal, has the thread that started it run the
 * cycles.
 */
#include <elf.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "single_step.h"

#define VISIT_SLOTS	16384

/**
 * struct stepping - in memory that the tracer shares
 * @call: The call in progress.
 * @entered: It has reached its function.
 * @returned: It has come back.
 * @steps_left: If the call is to be interrupted, after how many more instructions. Or -1.
 * @visits: Counts the cycles at each instruction, by the low bits of its address.
 * @asked: Counts the cycles that were asked for, and at last the end of the thread.
 * @served: Counts those that have run.
 * @ended: The thread has done its work.
 * @id: Its thread ID.
 * @ready: Raised by it when @id is set, and again when it may start.
 */
struct stepping {
	struct stepped_call call;
	volatile bool entered;
	volatile bool returned;
	long steps_left;
	unsigned int visits[VISIT_SLOTS];
	int asked;
	int served;
	bool ended;
	pid_t id;
	int ready;
};

struct job {
	void (*body)(void *arg);
	void *arg;
};

static struct stepping *stepping;
static sigjmp_buf escape;

#ifdef __x86_64__
#define TRAP_FLAG		0x100
#define CONTEXT_PC(context)	((context)->uc_mcontext.gregs[REG_RIP])
#define REGS_PC(regs)		((regs)->rip)
#else
#define CONTEXT_PC(context)	((context)->uc_mcontext.pc)
#define REGS_PC(regs)		((regs)->pc)
#endif

/* Returns whether to go on stepping. */
static bool stopped_at(uintptr_t pc)
{
	struct stepped_call *call = &stepping->call;

	if (stepping->returned)
		return false;
	if (pc == (uintptr_t)call->function)
		stepping->entered = true;
	if (stepping->entered && stepping->steps_left >= 0) {
		if (stepping->steps_left--)
			return true;
		CHECK(!syscall(SYS_tkill, stepping->id, SIGUSR1));
		return false;
	}
	if (stepping->entered && stepping->visits[pc % VISIT_SLOTS]++ < call->max_visits) {
		call->cycles++;
		raise_count(&stepping->asked);
		wait_for_count(&stepping->served, read_count(&stepping->asked));
	}
	return true;
}

static void on_trap(int number, siginfo_t *info, void *arg)
{
#ifdef __x86_64__
	ucontext_t *context = arg;

	if (stopped_at(CONTEXT_PC(context)))
		context->uc_mcontext.gregs[REG_EFL] |= TRAP_FLAG;
	else
		context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
#else
	CHECK(!"this CPU has no trap flag");
#endif
}

static void on_fault(int number, siginfo_t *info, void *context)
{
	CHECK(stepping->entered && !stepping->returned);
	stepping->call.fault = CONTEXT_PC((ucontext_t *)context);
	stepping->returned = true;
	siglongjmp(escape, 1);
}

static uintptr_t traced_pc(void)
{
	struct user_regs_struct regs;
	struct iovec vector = { &regs, sizeof(regs) };

	CHECK(!ptrace(PTRACE_GETREGSET, stepping->id, (void *)NT_PRSTATUS, &vector));
	return REGS_PC(&regs);
}

static int trace(void *unused)
{
	pid_t id = stepping->id;
	int status;

	CHECK(!ptrace(PTRACE_SEIZE, id, NULL, NULL));
	raise_count(&stepping->ready);
	for (;;) {
		long signal;

		CHECK(waitpid(id, &status, __WALL) == id);
		if (!WIFSTOPPED(status))
			return 0;
		signal = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		if (!signal && stopped_at(traced_pc()))
			CHECK(!ptrace(PTRACE_SINGLESTEP, id, NULL, NULL));
		else
			CHECK(!ptrace(PTRACE_CONT, id, NULL, (void *)signal));
	}
}

/* It uses no reveal(), which could leave a copy of an argument in another register. */
static NOINLINE void make_call(struct stepped_call *call)
{
	void *(*function)(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) = call->function;
	const uintptr_t *hidden = call->hidden;
	void *result = function(~hidden[0], ~hidden[1], ~hidden[2], ~hidden[3]);

	stepping->returned = true;
	/* Or the compiler could hide it while cycles still run. */
	__asm__ __volatile__("" : "+r"(result) : : "memory");
	call->result = hide(result);
}

static void begin_stepping(const struct stepped_call *call, long steps_left)
{
	stepping->call = *call;
	stepping->steps_left = steps_left;
	stepping->call.cycles = 0;
	stepping->call.fault = 0;
	stepping->entered = false;
	stepping->returned = false;
}

bool call_interrupted(void (*function)(size_t steps), size_t steps)
{
	begin_stepping(&(struct stepped_call){ .function = function, .hidden = { ~steps } }, steps);
	CHECK(!syscall(SYS_tkill, stepping->id, SIGTRAP));
	make_call(&stepping->call);
	return stepping->steps_left < 0;
}

void call_stepped(struct stepped_call *call)
{
	begin_stepping(call, -1);
	memset(stepping->visits, 0, sizeof(stepping->visits));
	if (!sigsetjmp(escape, 1)) {
		scrub_stack();
		CHECK(!syscall(SYS_tkill, stepping->id, SIGTRAP));
		make_call(&stepping->call);
	}
	*call = stepping->call;
	CHECK(call->cycles);
}

static void *run_job(void *arg)
{
	struct job *job = arg;

	CHECK(!kgc_attach());
	stepping->id = gettid();
	raise_count(&stepping->ready);
	wait_for_count(&stepping->ready, 2);
	job->body(job->arg);
	stepping->ended = true;
	raise_count(&stepping->asked);
	return NULL;
}

static void serve_cycles(void)
{
	for (int count = 1;; count++) {
		wait_for_count(&stepping->asked, count);
		if (stepping->ended)
			return;
		collect_full(1);
		raise_count(&stepping->served);
	}
}

static void catch(int number, void (*handler)(int number, siginfo_t *info, void *context))
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO };

	/* So that the signal arrives at the stepped instruction, and not in the handler. */
	sigaddset(&action.sa_mask, SIGUSR1);
	CHECK(!sigaction(number, &action, NULL));
}

void run_stepped(enum step_method method, void (*body)(void *arg), void *arg)
{
	struct job job = { body, arg };
	struct child tracer;
	pthread_t thread;

	stepping = map_shared(sizeof(*stepping));
	catch(SIGBUS, on_fault);
	catch(SIGSEGV, on_fault);
	thread = start_thread(run_job, &job);
	wait_for_count(&stepping->ready, 1);

	if (method == STEP_BY_PTRACE) {
		/* Yama wants this of a parent that its child is to trace. */
		prctl(PR_SET_PTRACER, getpid());
		child_start(&tracer, trace, NULL);
	} else {
		catch(SIGTRAP, on_trap);
		raise_count(&stepping->ready);
	}
	serve_cycles();
	join_thread(thread);
	if (method == STEP_BY_PTRACE) {
		child_wait(&tracer);
		CHECK(child_succeeded(&tracer));
	}
}
