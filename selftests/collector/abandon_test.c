// SPDX-License-Identifier: GPL-2.0
/*
 * A signal arrives at each instruction of each helper in turn, and its handler jumps out,
 * or sleeps and returns, or kills its process, which is a member of a shared heap.
 */
#include <setjmp.h>

#include "lib/list.h"
#include "lib/raw.h"
#include "lib/single_step.h"
#include "lib/stepper.h"
#include "lib/test.h"

/* More than any helper takes. Each attempt has slots of its own, on a card of its own. */
#define MAX_STEPS	1500
#define CARD_SLOTS	((1 << KGC_CARD_SHIFT) / 8)

#define KILLING_TIMEOUT	(env_number("KGC_TEST_LONG", 0) ? 3600 : TEST_TIMEOUT_DEFAULT)

#ifdef __x86_64__
#define METHOD		STEP_BY_TRAP_FLAG
#define EXACT_STEPS	scaled(200, 30)
#else
#define METHOD		STEP_BY_PTRACE
#define EXACT_STEPS	30
#endif

struct attempt {
	KGC_REF(struct node) slot;
	KGC_VALUE value;

	KGC_WEAK(struct node) weak;
	char rest[(CARD_SLOTS - 3) * 8];
};

struct attempts {
	size_t unused;
	struct attempt at[];
};

static struct attempts *attempts;
static struct node *incoming;
static struct kgc_stack range;
static sigjmp_buf escape;

static void store(size_t n)
{
	kgc_store(&attempts->at[n].slot, incoming);
}

static void store_value(size_t n)
{
	kgc_store_value(&attempts->at[n].value, (uintptr_t)incoming);
}

static void store_weak(size_t n)
{
	kgc_store_weak(&attempts->at[n].weak, incoming);
}

static void exchange(size_t n)
{
	kgc_exchange(&attempts->at[n].slot, incoming);
}

static void load(size_t n)
{
	kgc_load(&attempts->at[n].slot);
}

static void load_weak(size_t n)
{
	kgc_load_weak(&attempts->at[n].weak);
}

static void allocate(size_t n)
{
	kgc_new_refs(3 + n % 2);
}

static void make(size_t n)
{
	KGC_MAKE(node_type, .next = { incoming }, .id = n);
}

static void allocate_by_ioctl(size_t n)
{
	kgc_new_bytes(KGC_INLINE_BYTES + 1);
}

static void clone_a_node(size_t n)
{
	kgc_clone(incoming);
}

static void make_an_ephemeron(size_t n)
{
	kgc_new_ephemeron(incoming, incoming);
}

static void hash(size_t n)
{
	kgc_hash(incoming);
}

static void enter_and_leave(size_t n)
{
	CHECK(!kgc_stack_enter(&range) && !kgc_stack_leave(&range));
}

static void jump_out(int number)
{
	siglongjmp(escape, 1);
}

static NOINLINE bool abandon(void (*helper)(size_t n), size_t n)
{
	if (sigsetjmp(escape, 1))
		return true;
	CHECK(!call_interrupted(helper, n));
	return false;
}

struct step {
	void (*helper)(size_t n);
	size_t n;
};

static void die(int number)
{
	kill(getpid(), SIGKILL);
}

static void step_to_death(void *arg)
{
	const struct step *step = arg;

	signal(SIGUSR1, die);
	/* A thread's first call takes the slowest path. */
	step->helper(MAX_STEPS - 1);
	CHECK(!call_interrupted(step->helper, step->n));
}

static int be_mortal(void *step)
{
	run_stepped(METHOD, step_to_death, step);
	return 0;
}

static bool kill_member(void (*helper)(size_t n), size_t n)
{
	struct child child;

	run_child(&child, be_mortal, &(struct step){ helper, n });
	CHECK(child.signal == SIGKILL || child_succeeded(&child));
	return child.signal;
}

/* Set for members, each of which costs a fork. */
static size_t exact_steps;

/* The time grows with the square of a helper's length, so a short run thins the long ones out. */
static size_t next_step(size_t n)
{
	if (n < (exact_steps ?: EXACT_STEPS) || is_native() || env_number("KGC_TEST_LONG", 0))
		return n + 1;
	return n + n / 4;
}

/* The slots are old, and if @filled they hold old nodes by stale references. */
static void set_up_with(bool filled, enum kgc_fork_mode fork)
{
	static const struct kgc_slot_run runs[] = {
		{ 8, 1, KGC_SLOT_REF }, { 16, 1, KGC_SLOT_VALUE }, { 24, 1, KGC_SLOT_WEAK },
	};
	static uint64_t cache;
	static const struct kgc_type type = {
		.name = "attempts", .fixed_bytes = 8, .element_bytes = sizeof(struct attempt),
		.nr_runs = ARRAY_SIZE(runs), .runs = runs, .cache = &cache,
	};
	const struct kgc_config config = {
		.max_bytes = 64 * MIB, .tagging = KGC_LOW_TAGS(1), .no_idle_trim = true,
		.fork = fork,
	};
	static uint64_t memory[8];

	CHECK(!setenv("KGC_OPTIONS", "verify", 1) && !kgc_init(&config));
	attempts = kgc_new_flex(&type, MAX_STEPS);
	CHECK(!kgc_pin(attempts) && !kgc_stack_register(&range, memory, sizeof(memory)));
	for (size_t n = 0; filled && n < MAX_STEPS; n++) {
		kgc_store(&attempts->at[n].slot, new_node(n));
		kgc_store_value(&attempts->at[n].value, (uintptr_t)new_node(n));
		kgc_store_weak(&attempts->at[n].weak, new_list(1, 3));
		kgc_store(&kgc_load(&attempts->at[n].slot)->other,
			  kgc_load_weak(&attempts->at[n].weak));
	}
	promote_all();
	collect_minor(2);
	signal(SIGUSR1, jump_out);
}

static void set_up(bool filled)
{
	set_up_with(filled, KGC_FORK_NONE);
}

/* Returns with the handshake that takes the roots open. */
static void begin_marking(struct stepper *stepper)
{
	stepper_start(stepper, false);
	for (; is_taking_roots(); kgc_poll())
		CHECK(stepper_next(stepper));
}

/* Only the log can tell the marker about these, since their new holder is not scanned. */
static void move_to_fresh_holder(struct node *holder, struct attempt *attempt)
{
	struct kgc_thread_block *block = own_block();

	kgc_store(&holder->next, kgc_load(&attempt->slot));
	kgc_store(&holder->other, (struct node *)kgc_load_value(&attempt->value));
	/* As an earlier cycle may have left it. */
	((uint64_t *)block->log)[block->log_count] = block->base + block->heap_bytes - 64;
}

static bool is_null_or_intact(struct node *node, size_t id)
{
	return !node || node_intact(node, id) || node_intact(node, 0);
}

static void check_heap(struct nodes *holders, size_t last)
{
	for (size_t n = 0; n <= last; n = next_step(n)) {
		struct node *holder = kgc_load(&holders->at[n]);
		struct attempt *attempt = &attempts->at[n];

		CHECK(node_intact(holder, n) && is_null_or_intact(kgc_load(&holder->next), n) &&
		      is_null_or_intact(kgc_load(&holder->other), n));
		CHECK(is_null_or_intact(kgc_load(&attempt->slot), n) &&
		      is_null_or_intact((struct node *)kgc_load_value(&attempt->value), n) &&
		      is_null_or_intact(kgc_load_weak(&attempt->weak), n));
	}
}

struct plan {
	void (*helper)(size_t n);
	bool marking;
	bool overwrites;
	bool kills;
};

static void abandon_at_each_step(void *arg)
{
	const struct plan *plan = arg;
	struct stepper stepper;
	struct nodes *holders;
	size_t n;

	/* The native build would step through the collector as it learns the type. */
	incoming = new_node(0);
	CHECK(!kgc_pin(incoming));
	plan->helper(MAX_STEPS - 1);
	if (plan->marking)
		begin_marking(&stepper);
	holders = new_nodes(MAX_STEPS);
	for (n = 0;; n = next_step(n)) {
		CHECK(n < MAX_STEPS - 1);
		/* It follows the last attempt in the buffer, which must be walked to find it. */
		kgc_store(&holders->at[n], new_node(n));
		incoming = new_node(n);
		CHECK(!kgc_pin(incoming));
		kgc_stack_leave(&range);
		if (plan->marking && plan->overwrites)
			move_to_fresh_holder(kgc_load(&holders->at[n]), &attempts->at[n]);
		if (!(plan->kills ? kill_member : abandon)(plan->helper, n))
			break;
		CHECK(!kgc_unpin(incoming));
	}
	CHECK(n > 5);

	if (plan->marking)
		stepper_finish(&stepper);
	collect_minor(1);
	recycle_heap();
	check_heap(holders, n);
}

FIXTURE(helper) {
};

FIXTURE_VARIANT(helper) {
	void (*run)(size_t n);
	bool overwrites;
};

FIXTURE_VARIANT_ADD(helper, store) { store, true };
FIXTURE_VARIANT_ADD(helper, store_value) { store_value, true };
FIXTURE_VARIANT_ADD(helper, store_weak) { store_weak, true };
FIXTURE_VARIANT_ADD(helper, exchange) { exchange, true };
FIXTURE_VARIANT_ADD(helper, load) { load, false };
FIXTURE_VARIANT_ADD(helper, load_weak) { load_weak, false };
FIXTURE_VARIANT_ADD(helper, allocate) { allocate, false };
FIXTURE_VARIANT_ADD(helper, make) { make, false };
FIXTURE_VARIANT_ADD(helper, allocate_by_ioctl) { allocate_by_ioctl, false };
FIXTURE_VARIANT_ADD(helper, clone) { clone_a_node, false };
FIXTURE_VARIANT_ADD(helper, ephemeron) { make_an_ephemeron, false };
FIXTURE_VARIANT_ADD(helper, hash) { hash, false };
FIXTURE_VARIANT_ADD(helper, stack) { enter_and_leave, false };

FIXTURE_SETUP(helper)
{
	if (variant->run == allocate_by_ioctl)
		SKIP_IF_NATIVE("kernel to step over");
}

FIXTURE_TEARDOWN(helper)
{
}

TEST_F(helper, leaves_the_heap_whole_between_cycles)
{
	set_up(!variant->overwrites);
	run_stepped(METHOD, abandon_at_each_step, &(struct plan){ .helper = variant->run });
}

TEST_F(helper, leaves_the_heap_whole_during_marking)
{
	set_up(true);
	run_stepped(METHOD, abandon_at_each_step,
		    &(struct plan){ variant->run, true, variant->overwrites, false });
}

static void kill_at_each_step(struct plan plan, bool filled)
{
	exact_steps = plan.overwrites ? scaled(48, 4) : 4;
	set_up_with(filled, KGC_FORK_SHARE);
	abandon_at_each_step(&plan);
}

TEST_F_TIMEOUT(helper, may_die_with_its_process_between_cycles, KILLING_TIMEOUT)
{
	SKIP_IF_NATIVE("shared heaps");
	if (!env_number("KGC_TEST_LONG", 0) && variant->run != store)
		SKIP(return, "this takes KGC_TEST_LONG=1");
	kill_at_each_step((struct plan){ variant->run, false, false, true }, !variant->overwrites);
}

TEST_F_TIMEOUT(helper, may_die_with_its_process_during_marking, KILLING_TIMEOUT)
{
	SKIP_IF_NATIVE("shared heaps");
	kill_at_each_step((struct plan){ variant->run, true, variant->overwrites, true }, true);
}

static int cycles_asked;
static int cycles_served;

static void *serve_a_cycle(void *unused)
{
	wait_for_count(&cycles_asked, read_count(&cycles_served) + 1);
	collect_full(1);
	raise_count(&cycles_served);
	return NULL;
}

static void wait_asleep(void)
{
	wait_for_count(&cycles_served, read_count(&cycles_asked));
}

static void wait_computing(void)
{
	while (read_count(&cycles_served) != read_count(&cycles_asked))
		;
}

/* Returns how many attempts left the flag set. A hang is the failure. */
static size_t wait_after_each_step(void (*wait)(void), size_t most)
{
	size_t left_busy = 0;
	bool abandoned = true;

	for (size_t n = 0; abandoned && left_busy < most; n = next_step(n)) {
		pthread_t server = start_thread(serve_a_cycle, NULL);

		incoming = NULL;
		kgc_poll();
		abandoned = abandon(store, n);
		left_busy += !!own_block()->busy;
		raise_count(&cycles_asked);
		wait();
		join_thread(server);
	}
	return left_busy;
}

static void sleep_after_each_step(void *unused)
{
	CHECK(wait_after_each_step(wait_asleep, MAX_STEPS) > 3);
}

TEST(a_thread_that_jumps_out_and_sleeps_holds_no_cycle_up)
{
	set_up(false);
	run_stepped(METHOD, sleep_after_each_step, NULL);
}

static void compute_after_some_steps(void *unused)
{
	CHECK(wait_after_each_step(wait_computing, 2) == 2);
}

TEST(nor_does_one_that_jumps_out_and_computes)
{
	set_up(false);
	run_stepped(METHOD, compute_after_some_steps, NULL);
}

/* The watchdog shows that the kernel has looked at the thread many times, and waited. */
static void outlast_the_watchdog(int number)
{
	uint64_t barks = heap_stats().slow_handshakes;
	sigset_t none;

	/* A thread that the driver's tick has armed is bound to trap, and holds nothing up. */
	if (!own_block()->busy || !own_block()->load_limit)
		return;
	sigemptyset(&none);
	CHECK(!pthread_sigmask(SIG_SETMASK, &none, NULL));
	raise_count(&cycles_asked);
	while (heap_stats().slow_handshakes == barks) {
		CHECK(!read_count(&cycles_served));
		usleep(20 * 1000);
	}
}

static void return_late(void *flags)
{
	struct sigaction action = { .sa_handler = outlast_the_watchdog, .sa_flags = *(int *)flags };
	stack_t signal_stack = { .ss_sp = malloc(256 * KIB), .ss_size = 256 * KIB };
	pthread_t server = start_thread(serve_a_cycle, NULL);

	CHECK(!sigaltstack(&signal_stack, NULL) && !sigaction(SIGUSR1, &action, NULL));
	for (size_t n = 0; !read_count(&cycles_asked); n++)
		CHECK(call_interrupted(store, n));
	join_thread(server);
}

TEST(a_handler_that_sleeps_and_returns_is_waited_for)
{
	set_up(false);
	run_stepped(METHOD, return_late, &(int){ 0 });
}

TEST(so_is_one_on_a_signal_stack)
{
	set_up(false);
	run_stepped(METHOD, return_late, &(int){ SA_ONSTACK });
}

static struct kgc_thread_block *waiter_block;

/* The signal may come before the wait does, and is then ignored. */
static void jump_out_of_a_wait(int number)
{
	if (waiter_block->restarting) {
		raise_count(&cycles_asked);
		siglongjmp(escape, 1);
	}
}

static void *collect_twice(void *unused)
{
	uint64_t before;

	CHECK(!kgc_attach());
	waiter_block = own_block();
	if (!sigsetjmp(escape, 1)) {
		raise_count(&cycles_served);
		kgc_collect();
		CHECK(!"the cycle was not held up");
	}
	waiter_block = &(struct kgc_thread_block){};
	wait_for_count(&cycles_served, 2);
	before = cycles_done();
	collect_full(1);
	CHECK(cycles_done() == before + 1);
	return NULL;
}

TEST(a_call_after_an_abandoned_wait_gets_a_cycle_of_its_own)
{
	struct stepper stepper;
	pthread_t waiter;

	SKIP_IF_NATIVE("wait that a signal interrupts");
	make_heap(16 * MIB);
	signal(SIGUSR1, jump_out_of_a_wait);
	stepper_start(&stepper, false);
	waiter = start_thread(collect_twice, NULL);
	wait_for_count(&cycles_served, 1);
	while (!read_count(&cycles_asked)) {
		CHECK(!pthread_kill(waiter, SIGUSR1));
		usleep(1000);
	}
	stepper_finish(&stepper);
	collect_full(1);
	raise_count(&cycles_served);
	join_thread(waiter);
}

TEST_HARNESS_MAIN
