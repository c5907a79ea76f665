// SPDX-License-Identifier: GPL-2.0
/*
 * Threads change one shared graph at random, and make each change in a malloc'd
 * shadow too. Every load is compared with the shadow, and between rounds the
 * whole graph is. For a long run, set any of:
 *
 *	KGC_SEED		the random choices, though not the schedule
 *	KGC_SHADOW_CYCLES	how many cycles to run
 *	KGC_SHADOW_THREADS	how many threads change the graph
 *	KGC_SHADOW_ROOTS	the size of the graph, and with it of the heap
 *
 * With fork=copy in KGC_OPTIONS the threads also fork, and each child goes on with its
 * copy of the graph. With fork=share other members work in the heap and are killed.
 */
#include <sys/prctl.h>
#include <time.h>

#include "lib/test.h"

#define HELD		16
#define PINS		8
#define HOT_ROOTS	256
#define LOCKS		256
#define MOST_DEPTH	64
#define LARGE_SLOTS	5000

/* The graph is cut back to the first of these after each round, which may add the second. */
#define KEPT_PER_ROOT	256
#define ADDED_PER_ROOT	256
#define HEAP_PER_ROOT	1024

/* A child's own child gets pages that are borrowed already. */
#define MOST_FORK_DEPTH	2
#define FORK_PERIOD	128

/* A warden is a member that forks victims, kills them, and checks what they leave. */
#define WARDENS		2
#define VICTIM_ROOTS	1024
#define ARENA_BYTES	(64 * MIB)

struct thing {
	uint64_t id;
	uint64_t version;

	KGC_REF(struct thing) slots[];
};

KGC_DEFINE_FLEX_TYPE(thing_type, struct thing, slots);

/**
 * struct shadow - what a thing should hold
 * @id: Never used twice.
 * @version: Counts the plain writes to it.
 * @nr_slots: The length of @slots.
 * @reached_in: The last round after which it was reachable.
 * @changing: 0, or one more than the slot that is being written, or %ALL_SLOTS.
 * @older: The shadow that its thread made before it.
 * @slots: The shadows of its targets.
 */
struct shadow {
	uint64_t id;
	uint64_t version;
	size_t nr_slots;
	int reached_in;
	int changing;
	struct shadow *older;
	struct shadow *slots[];
};

#define ALL_SLOTS	-1

struct pair {
	struct thing *thing;
	struct shadow *shadow;
};

/* Lies on its thread's stack, which is all that keeps @held alive. */
struct mutator {
	struct pair held[HELD];
	struct pair *pinned;	/* malloc'd */
	struct shadow *newest;
	size_t bytes_added;
	uint64_t random;
	uint64_t next_id;
	int round;
	struct child child;	/* its latest, if that has a pid */
};

static struct {
	uint64_t seed;
	size_t threads;
	size_t cycles;
	struct pair root;
	pthread_mutex_t locks[LOCKS];	/* each makes a thing and its shadow change as one */
	pthread_mutex_t comparing;
	pthread_barrier_t barrier;
	size_t bytes_reached;
	bool finished;
	bool forks;
	int fork_depth;
	int *children;		/* how many have been checked, in all processes together */
	char *arena;		/* if set, shadows lie here, where they outlive a victim */
	size_t arena_used;
} graph;

static size_t below(struct mutator *self, size_t limit)
{
	return next_random(&self->random) % limit;
}

static pthread_mutex_t *lock(struct pair pair)
{
	pthread_mutex_t *mutex = &graph.locks[pair.shadow->id % LOCKS];

	pthread_mutex_lock(mutex);
	return mutex;
}

static size_t bytes_of(const struct shadow *shadow)
{
	return offsetof(struct thing, slots[shadow->nr_slots]);
}

/* Checks what never changes, and so needs no lock. */
static void check_identity(struct pair pair)
{
	CHECK(!pair.thing == !pair.shadow);
	CHECK(!pair.thing || pair.thing->id == pair.shadow->id);
	CHECK(!pair.thing || kgc_size(pair.thing) == bytes_of(pair.shadow));
}

static struct pair get(struct pair holder, size_t slot)
{
	struct pair target = { kgc_load(&holder.thing->slots[slot]), holder.shadow->slots[slot] };

	CHECK(holder.thing->version == holder.shadow->version);
	check_identity(target);
	return target;
}

/* A process may be killed between any two instructions, so their order matters. */
static void set_changing(struct shadow *shadow, int changing)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	shadow->changing = changing;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static void put(struct pair holder, size_t slot, struct pair target)
{
	set_changing(holder.shadow, slot + 1);
	kgc_store(&holder.thing->slots[slot], target.thing);
	holder.shadow->slots[slot] = target.shadow;
	holder.thing->version++;
	holder.shadow->version++;
	set_changing(holder.shadow, 0);
}

/* Empties the slots that a victim was writing when it died, since either value may be there. */
static void settle(struct pair pair)
{
	int changing = pair.shadow->changing;

	CHECK(graph.arena);
	pair.thing->version = pair.shadow->version;
	for (size_t slot = 0; slot < pair.shadow->nr_slots; slot++)
		if (changing == ALL_SLOTS || changing == (int)slot + 1)
			put(pair, slot, (struct pair){ NULL, NULL });
}

static struct shadow *new_shadow(size_t nr_slots)
{
	size_t bytes = offsetof(struct shadow, slots[nr_slots]);

	if (!graph.arena)
		return calloc(1, bytes);
	graph.arena_used += bytes;
	/* Only a victim whose warden is late gets this far. */
	while (graph.arena_used > ARENA_BYTES)
		pause();
	return (struct shadow *)(graph.arena + graph.arena_used - bytes);
}

/* Gives a new thing its identity and an empty shadow. */
static struct pair adopt(struct mutator *self, struct thing *thing, size_t nr_slots)
{
	struct shadow *shadow = new_shadow(nr_slots);

	CHECK(thing && shadow);
	self->next_id += graph.threads + 1;
	thing->id = self->next_id;
	*shadow = (struct shadow){ thing->id, thing->version, nr_slots, 0, 0, self->newest };
	self->newest = shadow;
	self->bytes_added += KGC_HEADER_BYTES + bytes_of(shadow);
	return (struct pair){ thing, shadow };
}

static struct pair new_pair(struct mutator *self)
{
	size_t nr_slots = 1 + below(self, 4);

	if (!below(self, 200))
		nr_slots += below(self, 500);
	else if (!below(self, 5000))
		nr_slots += LARGE_SLOTS + below(self, LARGE_SLOTS);
	return adopt(self, kgc_new_flex(&thing_type, nr_slots), nr_slots);
}

static struct pair *any_held(struct mutator *self)
{
	return &self->held[below(self, HELD)];
}

/* Most roots are rarely touched, so that what hangs from them grows old. */
static struct pair any_slot(struct mutator *self, size_t *slot)
{
	struct pair holder = below(self, 4) ? *any_held(self) : graph.root;
	bool hot = holder.shadow == graph.root.shadow && below(self, 8);

	*slot = below(self, hot ? HOT_ROOTS : holder.shadow->nr_slots);
	return holder;
}

/* Loads a slot into a local. With @take, that local may become the only path. */
static void follow(struct mutator *self, bool take)
{
	size_t slot;
	struct pair holder = any_slot(self, &slot);
	pthread_mutex_t *mutex = lock(holder);
	struct pair target = get(holder, slot);

	if (take)
		put(holder, slot, (struct pair){ NULL, NULL });
	pthread_mutex_unlock(mutex);
	if (target.thing)
		*any_held(self) = target;
}

static void link_to(struct mutator *self, struct pair target)
{
	size_t slot;
	struct pair holder = any_slot(self, &slot);
	pthread_mutex_t *mutex = lock(holder);

	put(holder, slot, target);
	pthread_mutex_unlock(mutex);
}

static void clone_one(struct mutator *self)
{
	struct pair from = *any_held(self);
	pthread_mutex_t *mutex = lock(from);
	struct pair copy = adopt(self, kgc_clone(from.thing), from.shadow->nr_slots);

	memcpy(copy.shadow->slots, from.shadow->slots, from.shadow->nr_slots * sizeof(void *));
	pthread_mutex_unlock(mutex);
	*any_held(self) = copy;
}

static void shift_slots(struct mutator *self)
{
	struct pair pair = *any_held(self);
	size_t count = pair.shadow->nr_slots - 1, to = below(self, 2);
	pthread_mutex_t *mutex = lock(pair);

	set_changing(pair.shadow, ALL_SLOTS);
	kgc_copy_refs(&pair.thing->slots[to], &pair.thing->slots[!to], count);
	memmove(&pair.shadow->slots[to], &pair.shadow->slots[!to], count * sizeof(void *));
	set_changing(pair.shadow, 0);
	pthread_mutex_unlock(mutex);
}

/* Exchanges a local with a pointer that only its pin has kept good. */
static void swap_with_pinned(struct mutator *self)
{
	struct pair *pinned = &self->pinned[below(self, PINS)], *held = any_held(self);
	struct pair released = *pinned;

	check_identity(released);
	CHECK(!kgc_pin(held->thing));
	*pinned = *held;
	if (released.thing) {
		*held = released;
		CHECK(!kgc_unpin(released.thing));
	}
}

static void mutate(struct mutator *self)
{
	size_t choice = below(self, 1000);

	if (choice < 450)
		follow(self, choice < 50);
	else if (choice < 700)
		link_to(self, *any_held(self));
	else if (choice < 850)
		link_to(self, new_pair(self));
	else if (choice < 900)
		*any_held(self) = new_pair(self);
	else if (choice < 920)
		clone_one(self);
	else if (choice < 940)
		shift_slots(self);
	else if (choice < 945)
		swap_with_pinned(self);
	else
		make_garbage(below(self, 2 * KIB));
}

/* Compares all that @pair leads to, and cuts off what lies too deep or is too much. */
static void compare(struct pair pair, int round, int depth)
{
	check_identity(pair);
	if (!pair.thing || pair.shadow->reached_in == round)
		return;
	pair.shadow->reached_in = round;
	if (pair.shadow->changing)
		settle(pair);
	graph.bytes_reached += KGC_HEADER_BYTES + bytes_of(pair.shadow);
	for (size_t slot = 0; slot < pair.shadow->nr_slots; slot++) {
		struct pair target = get(pair, slot);
		bool too_much = graph.bytes_reached > graph.root.shadow->nr_slots * KEPT_PER_ROOT;

		if (target.thing && (too_much || depth == MOST_DEPTH))
			put(pair, slot, (struct pair){ NULL, NULL });
		else
			compare(target, round, depth + 1);
	}
}

static void free_unreached_shadows(struct mutator *self)
{
	for (struct shadow **link = &self->newest; *link;) {
		struct shadow *shadow = *link;

		if (shadow->reached_in == self->round) {
			link = &shadow->older;
		} else {
			*link = shadow->older;
			free(shadow);
		}
	}
}

/* Cycles go on meanwhile. Returns whether to play another round. */
static bool end_round(struct mutator *self)
{
	self->round++;
	pthread_barrier_wait(&graph.barrier);
	pthread_mutex_lock(&graph.comparing);
	compare(graph.root, self->round, 0);
	for (int i = 0; i < HELD; i++)
		compare(self->held[i], self->round, 0);
	for (int i = 0; i < PINS; i++)
		compare(self->pinned[i], self->round, 0);
	pthread_mutex_unlock(&graph.comparing);

	if (pthread_barrier_wait(&graph.barrier) == PTHREAD_BARRIER_SERIAL_THREAD) {
		graph.bytes_reached = 0;
		graph.finished = cycles_done() >= graph.cycles;
	}
	if (!graph.arena)
		free_unreached_shadows(self);
	pthread_barrier_wait(&graph.barrier);
	return !graph.finished;
}

static void ask_for_cycle(struct mutator *self)
{
	if (below(self, 32))
		collect_minor(1);
	else
		CHECK(!(below(self, 4) ? kgc_collect() : kgc_trim()));
}

/* For a forked child, in which the caller is the only thread. */
static void go_on_alone(void)
{
	CHECK(!prctl(PR_SET_PDEATHSIG, SIGKILL));
	pthread_barrier_init(&graph.barrier, NULL, 1);
}

static void set_all_locks(int (*set)(pthread_mutex_t *mutex))
{
	for (int i = 0; i < LOCKS; i++)
		set(&graph.locks[i]);
}

static void reap_child(struct mutator *self)
{
	if (!self->child.pid)
		return;
	child_wait(&self->child);
	CHECK(child_succeeded(&self->child));
	raise_count(graph.children);
	self->child.pid = 0;
}

static void fork_copy(struct mutator *self);

/* The parent goes on writing to the pages that the two may share. */
static int run_copy(void *mutator)
{
	struct mutator *self = mutator;

	go_on_alone();
	set_all_locks(pthread_mutex_unlock);
	graph.fork_depth++;
	self->child.pid = 0;
	/* The first comparison comes before any cycle in some children, and after one in others. */
	for (size_t turns = 2 + below(self, 4); turns; turns--) {
		if (below(self, 2))
			end_round(self);
		for (size_t steps = below(self, 500); steps; steps--)
			mutate(self);
		if (graph.fork_depth < MOST_FORK_DEPTH && !below(self, 8))
			fork_copy(self);
		ask_for_cycle(self);
	}
	end_round(self);
	collect_full(1);
	end_round(self);
	reap_child(self);
	return 0;
}

/* The locks keep the graph and its shadow alike. Other threads still allocate and collect. */
static void fork_copy(struct mutator *self)
{
	reap_child(self);
	set_all_locks(pthread_mutex_lock);
	child_start(&self->child, run_copy, self);
	set_all_locks(pthread_mutex_unlock);
}

/* In every other round the threads ask for cycles. In the rest the policy is alone. */
static void play_round(struct mutator *self)
{
	size_t share = graph.root.shadow->nr_slots * ADDED_PER_ROOT / graph.threads;

	for (self->bytes_added = 0; self->bytes_added < share;) {
		for (size_t steps = below(self, 500); steps; steps--)
			mutate(self);
		if (graph.forks && (!read_count(graph.children) || !below(self, FORK_PERIOD)))
			fork_copy(self);
		if (self->round % 2 == 0)
			continue;
		ask_for_cycle(self);
		if (cycles_done() >= graph.cycles)
			break;
	}
}

static void set_up_mutator(struct mutator *self, uintptr_t number)
{
	*self = (struct mutator){
		.pinned = calloc(PINS, sizeof(struct pair)),
		.random = (graph.seed + number) * 0x9e3779b97f4a7c15,
		.next_id = number,
	};
	for (int i = 0; i < HELD; i++)
		self->held[i] = new_pair(self);
}

static void *run_mutator(void *number)
{
	struct mutator self;

	set_up_mutator(&self, (uintptr_t)number);
	do {
		play_round(&self);
	} while (end_round(&self));
	reap_child(&self);
	return NULL;
}

static void plant_roots(size_t roots)
{
	struct mutator planter = { .random = graph.seed, .next_id = graph.threads };

	graph.root = adopt(&planter, kgc_new_flex(&thing_type, roots), roots);
	CHECK(!kgc_pin(graph.root.thing));
	for (size_t i = 0; i < roots; i++)
		put(graph.root, i, new_pair(&planter));
}

/* Follows slots of the first member's graph, so that a death may fall in one of their heals. */
static void roam(struct mutator *self, struct thing *thing)
{
	for (int depth = 0; thing && depth < MOST_DEPTH; depth++) {
		size_t nr_slots = (kgc_size(thing) - sizeof(*thing)) / sizeof(thing->slots[0]);

		thing = kgc_load(&thing->slots[below(self, nr_slots)]);
	}
}

struct victim {
	struct thing *first_root;	/* pinned */
	size_t turns;
	int ripe[2];			/* a pipe, which it closes after @turns */
};

static int run_victim(void *arg)
{
	struct victim *victim = arg;
	struct mutator self;

	go_on_alone();
	set_up_mutator(&self, 0);
	for (size_t turn = 0;; turn++) {
		if (turn == victim->turns)
			close(victim->ripe[1]);
		for (size_t steps = below(&self, 500); steps; steps--) {
			mutate(&self);
			if (steps % 16 == 0)
				roam(&self, victim->first_root);
		}
		if (!below(&self, 16))
			ask_for_cycle(&self);
		if (self.bytes_added > VICTIM_ROOTS * ADDED_PER_ROOT) {
			end_round(&self);
			self.bytes_added = 0;
		}
	}
	return 1;
}

/* Some victims die before they have attached. */
static void kill_victim(struct mutator *self, struct thing *first_root)
{
	struct victim victim = { .first_root = first_root, .turns = below(self, 16) };
	char byte;

	CHECK(!pipe(victim.ripe));
	child_start(&self->child, run_victim, &victim);
	close(victim.ripe[1]);
	if (below(self, 8))
		CHECK(!read(victim.ripe[0], &byte, 1));
	usleep(below(self, 2000));
	CHECK(!kill(self->child.pid, SIGKILL));
	child_wait(&self->child);
	close(victim.ripe[0]);
	CHECK(self->child.signal == SIGKILL || child_succeeded(&self->child));
}

/* Each victim gets a new graph. Only the log and the buffer that it leaves keep parts alive. */
static int run_warden(void *number)
{
	struct mutator self = { .random = (graph.seed - (uintptr_t)number) * 0x9e3779b97f4a7c15 };
	struct thing *first_root = graph.root.thing;

	go_on_alone();
	do {
		graph.seed = next_random(&self.random);
		graph.arena = map_shared(ARENA_BYTES);
		graph.arena_used = 0;
		plant_roots(VICTIM_ROOTS);
		kill_victim(&self, first_root);
		/* These numbers are those of none of the victim's rounds. */
		for (int round = -1; round >= -2; round--) {
			if (round == -2 || below(&self, 2))
				ask_for_cycle(&self);
			compare(graph.root, round, 0);
			graph.bytes_reached = 0;
		}
		raise_count(graph.children);
		CHECK(!kgc_unpin(graph.root.thing) && !munmap(graph.arena, ARENA_BYTES));
	} while (cycles_done() < graph.cycles);
	return 0;
}

FIXTURE(shadow) {
};

FIXTURE_SETUP(shadow)
{
	graph.seed = env_number("KGC_SEED", time(NULL) * 1000 + getpid() % 1000);
	graph.threads = env_number("KGC_SHADOW_THREADS", 3);
	graph.cycles = env_number("KGC_SHADOW_CYCLES", scaled(2000, 150));
	/* First, because a failure may be an abort or a hang. */
	TH_LOG("KGC_SEED=%lu", graph.seed);
	ASSERT_GT(graph.threads, 0);
	for (int i = 0; i < LOCKS; i++)
		pthread_mutex_init(&graph.locks[i], NULL);
	pthread_mutex_init(&graph.comparing, NULL);
	pthread_barrier_init(&graph.barrier, NULL, graph.threads);
}

FIXTURE_TEARDOWN(shadow)
{
}

TEST_F_TIMEOUT(shadow, agrees_with_the_heap, 120 + env_number("KGC_SHADOW_CYCLES", 600))
{
	size_t roots = env_number("KGC_SHADOW_ROOTS", scaled(16384, 8192));
	pthread_t *threads = calloc(graph.threads, sizeof(*threads));
	const char *options = getenv("KGC_OPTIONS") ?: "";
	size_t nr_wardens = strstr(options, "fork=share") ? WARDENS : 0;
	struct child wardens[WARDENS];
	struct kgc_stats stats;

	ASSERT_GE(roots, HOT_ROOTS);
	graph.forks = strstr(options, "fork=copy");
	graph.children = map_shared(sizeof(*graph.children));
	make_heap(roots * HEAP_PER_ROOT + (graph.threads + 3 * nr_wardens + 3) * MIB);
	plant_roots(roots);
	for (uintptr_t i = 0; i < nr_wardens; i++)
		child_start(&wardens[i], run_warden, (void *)(i + 1));
	for (uintptr_t i = 0; i < graph.threads; i++)
		threads[i] = start_thread(run_mutator, (void *)i);
	for (size_t i = 0; i < graph.threads; i++)
		join_thread(threads[i]);
	for (size_t i = 0; i < nr_wardens; i++) {
		child_wait(&wardens[i]);
		EXPECT_TRUE(child_succeeded(&wardens[i]));
	}

	stats = heap_stats();
	TH_LOG("%llu minor cycles, %llu of them overlapped, and %llu full; %llu objects copied",
	       stats.minor_cycles, stats.overlapped_cycles, stats.full_cycles,
	       stats.objects_copied);
	if (graph.forks || nr_wardens) {
		TH_LOG("%d %s", *graph.children, graph.forks ? "forks" : "deaths");
		EXPECT_GT(*graph.children, 0);
	}
	EXPECT_GT(stats.objects_copied, 0);
	EXPECT_GT(stats.objects_self_forwarded, 0);
	EXPECT_GT(stats.cards_scanned, 0);
	EXPECT_GT(stats.heals_inline, 0);
}

TEST_HARNESS_MAIN
