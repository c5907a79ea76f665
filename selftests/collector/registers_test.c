// SPDX-License-Identifier: GPL-2.0
/*
 * A thread that calls no helper has the only pointer to an object, in one
 * register or in the red zone. Cycles must finish and keep the object, whether
 * the thread spins, sleeps in a signal handler or is stopped.
 */
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "lib/list.h"
#include "lib/test.h"

#define BALLAST		MIB
#define AUTODISARM	(1U << 31)	/* SS_AUTODISARM, which the C library lacks */

/**
 * struct spinner - the thread, in memory that a forked tracer shares
 * @hidden: The object, as hide() gives it.
 * @spinning: Set once the pointer is in its place.
 * @stop: Ends the spinning.
 * @spin: Does all that, and returns the pointer from its place.
 * @signal_stack: For sigaltstack(), if it has a size.
 * @thread: The thread.
 * @id: Its thread ID.
 * @started: Raised by it when it is attached, and again when @hidden is set.
 * @paused: Raised when it is in a handler or stopped, and again to end that.
 */
struct spinner {
	uintptr_t hidden;
	int spinning;
	int stop;
	void *(*spin)(struct spinner *spinner);
	stack_t signal_stack;
	pthread_t thread;
	pid_t id;
	int started;
	int paused;
};

#ifdef __x86_64__

#define SPIN(put, take, ...) ({ \
	void *pointer = (void *)spinner->hidden; \
	__asm__ __volatile__("not %0; " put "; xor %0, %0; movl $1, %1\n" \
			     "1: pause; cmpl $0, %2; je 1b; " take \
			     : "+r"(pointer), "=m"(spinner->spinning) \
			     : "m"(spinner->stop) : "memory", "cc", ##__VA_ARGS__); \
	pointer; \
})

static void *in_general_register(struct spinner *spinner)
{
	return SPIN("mov %0, %%r11", "mov %%r11, %0", "r11");
}

static void *in_vector_register(struct spinner *spinner)
{
	return SPIN("movq %0, %%xmm0", "movq %%xmm0, %0", "xmm0");
}

static void *in_last_vector_lane(struct spinner *spinner)
{
	if (!__builtin_cpu_supports("avx2"))
		return SPIN("movq %0, %%xmm15; pslldq $8, %%xmm15",
			    "psrldq $8, %%xmm15; movq %%xmm15, %0", "xmm15");
	return SPIN("vmovq %0, %%xmm15; vpermq $0x15, %%ymm15, %%ymm15",
		    "vpermq $0xff, %%ymm15, %%ymm15; vmovq %%xmm15, %0", "xmm15");
}

static void *in_spare_place(struct spinner *spinner)
{
	return SPIN("mov %0, -128(%%rsp)", "mov -128(%%rsp), %0");
}

static void *nowhere(struct spinner *spinner)
{
	return SPIN("nop", "nop");
}

#else

#define SPIN(put, take, ...) ({ \
	void *pointer = (void *)spinner->hidden; \
	__asm__ __volatile__("mvn %0, %0; " put "; mov %0, #1; str %w0, %1\n" \
			     "1: yield; ldr %w0, %2; cbz %w0, 1b; " take \
			     : "+&r"(pointer), "=Q"(spinner->spinning) \
			     : "Q"(spinner->stop) : "memory", ##__VA_ARGS__); \
	pointer; \
})

static void *in_general_register(struct spinner *spinner)
{
	return SPIN("mov x30, %0", "mov %0, x30", "x30");
}

static void *in_vector_register(struct spinner *spinner)
{
	return SPIN("fmov d0, %0", "fmov %0, d0", "v0");
}

static void *in_last_vector_lane(struct spinner *spinner)
{
	return SPIN("mov v31.d[1], %0", "mov %0, v31.d[1]", "v31");
}

/* There is no red zone here, but there are vector registers that survive calls. */
static void *in_spare_place(struct spinner *spinner)
{
	return SPIN("fmov d8, %0", "fmov %0, d8", "v8");
}

static void *nowhere(struct spinner *spinner)
{
	return SPIN("nop", "mov %0, #0");
}

#endif

static struct spinner *spinner;

static void *run_spinner(void *unused)
{
	struct node *node;

	CHECK(!kgc_attach());
	CHECK(!spinner->signal_stack.ss_size || !sigaltstack(&spinner->signal_stack, NULL));
	spinner->id = gettid();
	raise_count(&spinner->started);
	wait_for_count(&spinner->started, 2);
	node = spinner->spin(spinner);
	CHECK(spinner->spin == nowhere ||
	      (node_intact(node, 1) && kgc_size(kgc_load(&node->other)) == BALLAST));
	return NULL;
}

/* In a thread of its own, so that no other stack ever has the address. */
static void *hand_over_object(void *unused)
{
	struct node *node = new_node(1);

	kgc_store(&node->other, kgc_new_bytes(BALLAST));
	CHECK(!kgc_pin(node));
	spinner->hidden = hide(node);
	raise_count(&spinner->started);
	while (!read_count(&spinner->spinning))
		sched_yield();
	CHECK(!kgc_unpin(node));
	return NULL;
}

static void set_up(void *(*spin)(struct spinner *spinner))
{
	spinner = map_shared(sizeof(*spinner));
	spinner->spin = spin;
}

static void start_spinner(void)
{
	make_heap(8 * MIB);
	spinner->thread = start_thread(run_spinner, NULL);
	wait_for_count(&spinner->started, 1);
	join_thread(start_thread(hand_over_object, NULL));
}

static void stop_spinner(void)
{
	raise_count(&spinner->stop);
	join_thread(spinner->thread);
}

static bool object_survives(void)
{
	bool survives = surviving_bytes() >= BALLAST;

	make_garbage(256 * KIB);
	return survives;
}

static void pause_in_handler(int number)
{
	raise_count(&spinner->paused);
	wait_for_count(&spinner->paused, 2);
}

static bool object_survives_in_handler(void)
{
	struct sigaction action = { .sa_handler = pause_in_handler, .sa_flags = SA_ONSTACK };
	bool survives;

	CHECK(!sigaction(SIGUSR1, &action, NULL) && !pthread_kill(spinner->thread, SIGUSR1));
	wait_for_count(&spinner->paused, 1);
	survives = object_survives();
	raise_count(&spinner->paused);
	return survives;
}

static void use_signal_stack(int flags)
{
	spinner->signal_stack.ss_size = 256 * KIB;
	spinner->signal_stack.ss_sp = malloc(spinner->signal_stack.ss_size);
	spinner->signal_stack.ss_flags = flags;
}

FIXTURE(pointer) {
};

FIXTURE_VARIANT(pointer) {
	void *(*spin)(struct spinner *spinner);
};

FIXTURE_VARIANT_ADD(pointer, in_a_general_register) { in_general_register };
FIXTURE_VARIANT_ADD(pointer, in_a_vector_register) { in_vector_register };
FIXTURE_VARIANT_ADD(pointer, in_the_last_vector_lane) { in_last_vector_lane };
FIXTURE_VARIANT_ADD(pointer, in_the_red_zone_or_d8) { in_spare_place };

FIXTURE_SETUP(pointer)
{
	set_up(variant->spin);
}

FIXTURE_TEARDOWN(pointer)
{
}

TEST_F(pointer, of_a_thread_that_spins_and_then_sleeps_in_a_handler)
{
	start_spinner();
	ASSERT_TRUE(object_survives());
	ASSERT_TRUE(object_survives_in_handler());
	stop_spinner();
}

TEST_F(pointer, of_a_thread_on_its_signal_stack)
{
	use_signal_stack(0);
	start_spinner();
	ASSERT_TRUE(object_survives_in_handler());
	stop_spinner();
}

static int stop_as_a_debugger(void *unused)
{
	CHECK(!ptrace(PTRACE_SEIZE, spinner->id, 0, 0));
	CHECK(!ptrace(PTRACE_INTERRUPT, spinner->id, 0, 0));
	CHECK(waitpid(spinner->id, NULL, __WALL) == spinner->id);
	raise_count(&spinner->paused);
	wait_for_count(&spinner->paused, 2);
	return !!ptrace(PTRACE_DETACH, spinner->id, 0, 0);
}

TEST_F(pointer, of_a_thread_that_a_debugger_has_stopped)
{
	struct child debugger;

	SKIP_IF_NATIVE("way to read a stopped thread");
	start_spinner();
	child_start(&debugger, stop_as_a_debugger, NULL);
	wait_for_count(&spinner->paused, 1);
	ASSERT_TRUE(object_survives());
	raise_count(&spinner->paused);
	child_wait(&debugger);
	EXPECT_TRUE(child_succeeded(&debugger));
	stop_spinner();
}

#ifdef __aarch64__
/* Sleeps on the node's last word but one, which is 0. */
static void *in_first_argument(struct spinner *spinner)
{
	return SPIN("add x0, %0, #32; mov %0, #1; str %w0, %1;"
		    "mov x1, #128; mov x2, #0; mov x3, #0; mov x8, #98; svc #0",
		    "nop", "x0", "x1", "x2", "x3", "x8");
}

static void stop_after(int request)
{
	CHECK(!ptrace(request, spinner->id, 0, 0));
	CHECK(waitpid(spinner->id, NULL, __WALL) == spinner->id);
}

/* The call then has an error code in x0, and is restarted with what was there before. */
static int stop_as_an_interrupted_call_ends(void *unused)
{
	struct user_regs_struct regs = {};
	struct iovec vector = { &regs, sizeof(regs) };

	CHECK(!ptrace(PTRACE_SEIZE, spinner->id, 0, 0));
	stop_after(PTRACE_INTERRUPT);
	stop_after(PTRACE_SYSCALL);
	CHECK(!ptrace(PTRACE_SYSCALL, spinner->id, 0, 0));
	stop_after(PTRACE_INTERRUPT);
	CHECK(!ptrace(PTRACE_GETREGSET, spinner->id, NT_PRSTATUS, &vector));
	CHECK((long)regs.regs[0] < 0);
	raise_count(&spinner->paused);
	wait_for_count(&spinner->paused, 2);
	return 0;
}

TEST(first_argument_of_a_call_that_is_to_be_restarted)
{
	struct child debugger;

	SKIP_IF_NATIVE("way to read a stopped thread");
	set_up(in_first_argument);
	start_spinner();
	child_start(&debugger, stop_as_an_interrupted_call_ends, NULL);
	wait_for_count(&spinner->paused, 1);
	EXPECT_TRUE(object_survives());
	raise_count(&spinner->paused);
	child_wait(&debugger);
	EXPECT_TRUE(child_succeeded(&debugger));
}
#endif

/* The kernel forgets such a stack while a handler runs on it. */
TEST(thread_on_a_disarmed_signal_stack)
{
	set_up(in_spare_place);
	use_signal_stack(AUTODISARM);
	start_spinner();
	ASSERT_TRUE(object_survives_in_handler());
	stop_spinner();
}

/* Shows that nothing else keeps the object in the cases above. */
TEST(object_dies_if_the_pointer_is_nowhere)
{
	set_up(nowhere);
	start_spinner();
	EXPECT_FALSE(object_survives());
	stop_spinner();
}

TEST_HARNESS_MAIN
