// SPDX-License-Identifier: MIT
/*
 * The kernel compacts a fragmented heap while threads keep changing it.
 *
 * The heap is a graph of accounts, each linked to two others. Threads wander
 * along the links, move money, and relink accounts as they go. If one write were
 * lost to a move, the money would no longer add up.
 */
#include <kgc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define MIB		(1024.0 * 1024.0)
#define ACCOUNTS	(420 * 1000)	/* 256 bytes each: over 100 MiB */
#define CLOSED_PER_OPEN	2
#define OPENING_BALANCE	1000
#define THREADS		3

struct account {
	KGC_REF(struct account) links[2];
	atomic_long balance;
	long number;
	char owner[216];
};

KGC_DEFINE_TYPE(account_type, struct account, links);

struct bank {
	long size;

	KGC_REF(struct account) accounts[];
};

KGC_DEFINE_FLEX_TYPE(bank_type, struct bank, accounts);

struct teller {
	pthread_t thread;
	struct bank *bank;	/* pinned: this struct is not among the thread's locals */
	unsigned long random;
	atomic_long transfers;
	double longest_transfer;
};

static atomic_bool closing_time;

static void require(bool done, const char *what)
{
	if (!done) {
		fprintf(stderr, "compact: cannot %s\n", what);
		exit(1);
	}
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static unsigned long random_below(unsigned long *state, unsigned long limit)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return (*state >> 33) % limit;
}

static struct account *any_account(struct bank *bank, unsigned long *random)
{
	return kgc_load(&bank->accounts[random_below(random, bank->size)]);
}

static char initial_of(long number)
{
	return 'a' + number % 26;
}

static struct account *new_account(long number)
{
	struct account *account = KGC_MAKE(account_type, .number = number);

	require(account, "allocate an account");
	atomic_init(&account->balance, OPENING_BALANCE);
	memset(account->owner, initial_of(number), sizeof(account->owner));
	return account;
}

/* Between each two accounts lie others, which live until link_accounts(). */
static struct bank *open_bank(void)
{
	struct bank *bank = kgc_new_flex(&bank_type, ACCOUNTS);

	require(bank, "allocate the bank");
	bank->size = ACCOUNTS;
	for (long i = 0; i < bank->size; i++) {
		struct account *account = new_account(i);

		for (int link = 0; link < CLOSED_PER_OPEN; link++)
			kgc_store(&account->links[link], new_account(-1));
		kgc_store(&bank->accounts[i], account);
	}
	return bank;
}

static void link_accounts(struct bank *bank)
{
	unsigned long random = 1;

	for (long i = 0; i < bank->size; i++) {
		struct account *account = kgc_load(&bank->accounts[i]);

		kgc_store(&account->links[0], any_account(bank, &random));
		kgc_store(&account->links[1], any_account(bank, &random));
	}
}

static void *serve(void *arg)
{
	struct teller *teller = arg;
	struct account *from = any_account(teller->bank, &teller->random);
	double before = seconds();

	while (!closing_time) {
		long link = random_below(&teller->random, 2);
		long amount = random_below(&teller->random, 100);
		struct account *to = kgc_load(&from->links[link]);
		double after;

		from->balance -= amount;
		to->balance += amount;
		kgc_store(&from->links[link], any_account(teller->bank, &teller->random));
		from = to;

		teller->transfers++;
		after = seconds();
		if (after - before > teller->longest_transfer)
			teller->longest_transfer = after - before;
		before = after;
	}
	return NULL;
}

static bool is_open(struct bank *bank, const struct account *account)
{
	return account && account->number >= 0 && account->number < bank->size &&
	       kgc_load(&bank->accounts[account->number]) == account;
}

static bool audit(struct bank *bank)
{
	long money = 0;

	for (long i = 0; i < bank->size; i++) {
		struct account *account = kgc_load(&bank->accounts[i]);

		if (account->number != i ||
		    account->owner[i % sizeof(account->owner)] != initial_of(i))
			return false;
		if (!is_open(bank, kgc_load(&account->links[0])) ||
		    !is_open(bank, kgc_load(&account->links[1])))
			return false;
		money += account->balance;
	}
	return money == bank->size * OPENING_BALANCE;
}

static double resident_mib(void)
{
	FILE *file = fopen("/proc/self/statm", "r");
	long pages;

	require(file && fscanf(file, "%*d %ld", &pages) == 1, "read /proc/self/statm");
	fclose(file);
	return pages * sysconf(_SC_PAGESIZE) / MIB;
}

static void show_memory(const char *when, struct kgc_stats *stats)
{
	require(!kgc_stats(stats), "read the statistics");
	printf("%-19s%.0f MiB of heap, %.0f MiB resident\n", when, stats->bytes_committed / MIB,
	       resident_mib());
}

static long count_transfers(struct teller *tellers)
{
	long transfers = 0;

	for (int i = 0; i < THREADS; i++)
		transfers += tellers[i].transfers;
	return transfers;
}

static void start_tellers(struct teller *tellers, struct bank *bank)
{
	require(!kgc_pin(bank), "pin the bank");
	for (int i = 0; i < THREADS; i++) {
		tellers[i].bank = bank;
		tellers[i].random = i + 2;
		require(!pthread_create(&tellers[i].thread, NULL, serve, &tellers[i]),
			"start a thread");
	}
}

/* Returns the longest time that one transfer took. */
static double stop_tellers(struct teller *tellers)
{
	double longest = 0;

	closing_time = true;
	for (int i = 0; i < THREADS; i++) {
		pthread_join(tellers[i].thread, NULL);
		if (tellers[i].longest_transfer > longest)
			longest = tellers[i].longest_transfer;
	}
	return longest;
}

int main(void)
{
	const struct kgc_config config = { .max_bytes = 768 << 20 };
	static struct teller tellers[THREADS];
	struct kgc_stats before, after;
	double start, elapsed, longest;
	struct bank *bank;
	long transfers;

	setvbuf(stdout, NULL, _IOLBF, 0);
	if (kgc_init(&config))
		return 1;
	printf("Building a graph of %d objects, with two dead ones after each...\n", ACCOUNTS);
	bank = open_bank();
	link_accounts(bank);

	printf("Compacting it while %d threads change it...\n\n", THREADS);
	show_memory("Before:", &before);
	start_tellers(tellers, bank);
	start = seconds();
	transfers = -count_transfers(tellers);
	require(!kgc_trim(), "compact the heap");
	transfers += count_transfers(tellers);
	elapsed = seconds() - start;
	longest = stop_tellers(tellers);
	show_memory("After:", &after);

	printf("Live:              %.0f MiB\n", after.bytes_live / MIB);
	printf("Objects moved:     %llu, in %.2f s\n", after.objects_copied - before.objects_copied,
	       elapsed);
	printf("Updates meanwhile: %ld\n", transfers);
	printf("Longest delay:     %.2f ms, with any wait for one of the %ld CPUs\n", longest * 1e3,
	       sysconf(_SC_NPROCESSORS_ONLN));
	require(audit(bank), "make the graph add up: it is damaged");
	printf("The graph is intact, and no update was lost.\n");
	return 0;
}
