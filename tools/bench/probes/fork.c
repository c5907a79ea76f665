// SPDX-License-Identifier: GPL-2.0
/*
 * What fork=copy costs: how long the parent's threads wait, beside those of a process with
 * the same list in malloc()'s memory, and what parent and child hold once the child has read
 * it all. Memory is counted for the whole machine, so run this alone in a guest.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "../../../selftests/lib/zones.h"
#include "../heap/heap.h"

#define MAX_FORKS	99
#define NODE_BYTES	256
#define NAP_US		200

struct node {
	KGC_REF(struct node) next;
	long value;
	char filling[NODE_BYTES - KGC_HEADER_BYTES - 2 * sizeof(long)];
};

KGC_DEFINE_TYPE(node_type, struct node, next);

struct plain_node {
	struct plain_node *next;
	long value;
	char filling[NODE_BYTES - 3 * sizeof(long)];
};

/* For each fork, the wait of the thread that called it, that of another, and the longer. */
struct waits {
	float caller_ms[MAX_FORKS];
	float other_ms[MAX_FORKS];
	float longest_ms[MAX_FORKS];
};

/* A thread that allocates and writes between short naps, and notes its longest round. */
struct bystander {
	bool on_heap;
	atomic_bool started;
	atomic_bool stop;
	int64_t longest_ns;
};

static long nodes, forks;

static void *stand_by(void *arg)
{
	struct bystander *self = arg;
	int64_t last = 0, now;

	if (self->on_heap)
		heap_enter_thread();
	while (!self->stop) {
		void *object = self->on_heap ? heap_new(&node_type) : malloc(NODE_BYTES);

		explicit_bzero(object, sizeof(long));
		if (!self->on_heap)
			free(object);
		usleep(NAP_US);
		now = bench_now_ns();
		if (last && now - last > self->longest_ns)
			self->longest_ns = now - last;
		last = now;
		self->started = true;
	}
	return NULL;
}

/* The child stops at once, so that it takes no CPU from the parent, until it is continued. */
static pid_t timed_fork(struct waits *waits, long round, bool on_heap)
{
	struct bystander bystander = { .on_heap = on_heap };
	int64_t began, taken;
	pthread_t thread;
	int status;
	pid_t child;

	bench_check(!pthread_create(&thread, NULL, stand_by, &bystander), "cannot create a thread");
	while (!bystander.started)
		usleep(NAP_US);
	began = bench_now_ns();
	child = fork();
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		raise(SIGSTOP);
		return 0;
	}
	taken = bench_now_ns() - began;
	bystander.stop = true;
	pthread_join(thread, NULL);
	bench_check(child > 0 && waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status),
		    "cannot fork");
	waits->caller_ms[round] = taken / 1e6;
	waits->other_ms[round] = bystander.longest_ns / 1e6;
	waits->longest_ms[round] = MAX(taken, bystander.longest_ns) / 1e6;
	return child;
}

static void end_child(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void fork_plain_list(struct waits *waits)
{
	struct plain_node *list = NULL, *node;

	for (long i = 0; i < nodes; i++) {
		node = heap_checked(malloc(sizeof(*node)));
		*node = (struct plain_node){ .next = list };
		list = node;
	}
	for (long round = 0; round < forks; round++) {
		/* Otherwise the pages would still be write-protected from the last fork. */
		for (node = list; node; node = node->next)
			node->value++;
		end_child(timed_fork(waits, round, false));
	}
}

/* Returns the median of the longest waits. */
static double report_waits(const char *peer, struct waits *waits)
{
	double longest = bench_median(waits->longest_ms, forks);
	char name[48];

	snprintf(name, sizeof(name), "%s_caller_ms", peer);
	bench_report(name, bench_median(waits->caller_ms, forks));
	snprintf(name, sizeof(name), "%s_other_ms", peer);
	bench_report(name, bench_median(waits->other_ms, forks));
	snprintf(name, sizeof(name), "%s_worst_ms", peer);
	bench_report(name, waits->longest_ms[forks - 1]);
	return longest;
}

/* Huge pages, where the kernel gives them unasked, make a fork far cheaper. */
static double measure_malloc(const char *peer, bool small_pages)
{
	struct waits *waits = mmap(NULL, sizeof(*waits), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t process;
	int status;

	bench_check(waits != MAP_FAILED, "out of memory");
	process = fork();
	if (!process) {
		bench_check(!small_pages || !prctl(PR_SET_THP_DISABLE, 1L, 0L, 0L, 0L),
			    "cannot refuse huge pages");
		fork_plain_list(waits);
		_exit(0);
	}
	bench_check(process > 0 && waitpid(process, &status, 0) == process && !status,
		    "the process with malloc() failed");
	return report_waits(peer, waits);
}

static double free_mib(void)
{
	return (double)machine_free_bytes() / MIB;
}

static struct node *build_list(void)
{
	struct node *list = NULL;

	for (long i = 0; i < nodes; i++) {
		struct node *node = heap_new(&node_type);

		kgc_store(&node->next, list);
		list = node;
	}
	return list;
}

static __attribute__((noreturn)) void read_all_and_stop(struct node *node, long value)
{
	long found = 0;

	for (; node; node = kgc_load(&node->next))
		found += node->value == value;
	bench_check(found == nodes, "the child's list is damaged");
	raise(SIGSTOP);
	_exit(0);
}

int main(int argc, char **argv)
{
	double malloc_ms, small_ms, kgc_ms, free_at_first;
	double heap_mib = 0, alone_mib = 0, together_mib = 0;
	float ratios[MAX_FORKS];
	struct waits waits;
	struct node *list;
	long live_mib;

	bench_args(argc, argv);
	live_mib = bench_arg("live", 512, 1, 65536);
	forks = bench_arg("forks", 3, 1, MAX_FORKS);
	nodes = live_mib * MIB / NODE_BYTES;

	malloc_ms = measure_malloc("malloc", false);
	small_ms = measure_malloc("malloc_small_pages", true);

	free_at_first = free_mib();
	/* Only a heap that has the option from its start shares pages. */
	bench_add_option("fork=copy");
	bench_create_heap(2 * live_mib + 16);
	list = build_list();
	bench_start();
	for (long round = 0; round < forks; round++) {
		int status;
		pid_t child;

		bench_check(!kgc_collect(), "a full cycle failed");
		for (struct node *node = list; node; node = kgc_load(&node->next))
			node->value++;
		/* This leaves the slots for the child's loads to heal, and the collector idle. */
		bench_check(!kgc_trim(), "cannot trim");
		heap_mib = (double)heap_stats().bytes_committed / MIB;
		alone_mib = free_at_first - free_mib();

		child = timed_fork(&waits, round, true);
		if (!child)
			read_all_and_stop(list, round + 1);
		kill(child, SIGCONT);
		bench_check(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status),
			    "the child failed");
		together_mib = free_at_first - free_mib();
		ratios[round] = together_mib / heap_mib;
		end_child(child);
	}
	bench_stop();
	kgc_ms = report_waits("kgc", &waits);
	bench_report("wait_ratio", kgc_ms / malloc_ms);
	bench_report("wait_ratio_small_pages", kgc_ms / small_ms);
	bench_report("heap_mib", heap_mib);
	bench_report("alone_mib", alone_mib);
	bench_report("together_mib", together_mib);
	bench_report("memory_ratio", bench_median(ratios, forks));
	return bench_finish(nodes, nodes);
}
