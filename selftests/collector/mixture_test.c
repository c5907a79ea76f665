// SPDX-License-Identifier: GPL-2.0
/*
 * A property test of the promises about room and progress. Threads allocate objects of every
 * size, and pin them, watch them weakly, drop them and trim at random, with up to 80% of the
 * heap live. Nothing may be refused or damaged, and the cycles must be few. At the end they fill
 * the heap, which must then be 85% live. KGC_TEST_SEED repeats or changes the choices.
 */
#include "lib/list.h"
#include "lib/test.h"

#define THREADS		3
#define PLACES		4096
#define MAX_BYTES	(16 * MIB)
#define WORKING_PERCENT	80
#define PROMISED_PERCENT	85

struct table {
	KGC_REF(uint64_t) strong[PLACES];
	KGC_WEAK(uint64_t) weak[PLACES];
};

KGC_DEFINE_TYPE(table_type, struct table, strong, weak);

struct player {
	struct table *table;
	uint64_t random;
	bool pinned[PLACES];
	size_t live;
	size_t trims;
};

/* Most are small, but every power of two up to 512 KiB has its share of the bytes. */
static size_t pick_size(uint64_t *random)
{
	int shift = 4 + next_random(random) % (next_random(random) % 4 ? 10 : 15);

	return ((size_t)1 << shift) + next_random(random) % ((size_t)1 << shift) / 8 * 8;
}

static bool is_intact(const uint64_t *object)
{
	return object[0] == kgc_size(object) && object[object[0] / 8 - 1] == ~object[0];
}

static uint64_t *new_object(size_t bytes)
{
	uint64_t *object = kgc_new_bytes(bytes);

	if (object) {
		CHECK(!object[0] && !object[bytes / 16] && !object[bytes / 8 - 1]);
		object[0] = bytes;
		object[bytes / 8 - 1] = ~bytes;
	}
	return object;
}

static NOINLINE void drop(struct player *player, size_t place)
{
	uint64_t *object = kgc_exchange(&player->table->strong[place], NULL);

	if (!object)
		return;
	CHECK(is_intact(object));
	if (player->pinned[place])
		CHECK(!kgc_unpin(object));
	player->pinned[place] = false;
	player->live -= KGC_HEADER_BYTES + object[0];
}

static NOINLINE void replace(struct player *player, size_t place)
{
	size_t bytes = pick_size(&player->random);
	uint64_t *object;

	drop(player, place);
	while (player->live + bytes > MAX_BYTES / 100 * WORKING_PERCENT / THREADS -
				      sizeof(struct table))
		drop(player, next_random(&player->random) % PLACES);
	object = new_object(bytes);
	CHECK(object);
	kgc_store(&player->table->strong[place], object);
	player->live += KGC_HEADER_BYTES + bytes;
	player->pinned[place] = next_random(&player->random) % 8 == 0;
	if (player->pinned[place])
		CHECK(!kgc_pin(object));
}

static NOINLINE void use_weakly(struct player *player, size_t place)
{
	uint64_t *object = kgc_load_weak(&player->table->weak[place]);

	CHECK(!object || is_intact(object));
	object = new_object(pick_size(&player->random) % (16 * KIB) + 16);
	CHECK(object);
	kgc_store_weak(&player->table->weak[place], object);
}

static void *play(void *arg)
{
	struct player *player = arg;

	for (size_t step = env_number("KGC_TEST_STEPS", scaled(4000, 500)); step; step--) {
		uint64_t choice = next_random(&player->random);

		if (choice % 1000 == 0) {
			CHECK(!kgc_trim());
			player->trims++;
		}
		if (choice / 1000 % 4)
			replace(player, next_random(&player->random) % PLACES);
		else
			use_weakly(player, next_random(&player->random) % PLACES);
	}
	return NULL;
}

/* Returns the bytes that it could add. */
static size_t fill_with_nodes(struct node *head)
{
	struct node *node;
	size_t bytes = 0;

	for (; (node = kgc_new(&node_type)); bytes += NODE_BYTES) {
		kgc_store(&node->next, kgc_load(&head->next));
		kgc_store(&head->next, node);
	}
	CHECK(errno == ENOMEM);
	return bytes;
}

static struct player players[THREADS];

TEST(any_mixture_gets_the_promised_room)
{
	uint64_t seed = env_number("KGC_TEST_SEED", 1);
	size_t live = THREADS * sizeof(struct table), trims = 0;
	pthread_t threads[THREADS];
	struct kgc_stats stats;

	TH_LOG("KGC_TEST_SEED=%llu", (unsigned long long)seed);
	make_heap(MAX_BYTES);
	for (int i = 0; i < THREADS; i++) {
		players[i].table = kgc_new(&table_type);
		players[i].random = seed * THREADS + i;
		ASSERT_EQ(0, kgc_pin(players[i].table));
		threads[i] = start_thread(play, &players[i]);
	}
	for (int i = 0; i < THREADS; i++) {
		join_thread(threads[i]);
		live += players[i].live;
		trims += players[i].trims;
	}

	/* A trim is up to three cycles. Any other makes room for a hundredth of the heap. */
	stats = heap_stats();
	EXPECT_LE(stats.minor_cycles + stats.full_cycles,
		  3 * trims + stats.bytes_allocated / (MAX_BYTES / 100));
	live += fill_with_nodes(new_node(0));
	EXPECT_GE(live, MAX_BYTES / 100 * PROMISED_PERCENT);
}

TEST_HARNESS_MAIN
