// SPDX-License-Identifier: GPL-2.0
/*
 * What can be seen of a heap from outside: fdinfo, the census, the tracepoints and snapshots.
 */
#include <sys/prctl.h>
#include <sys/socket.h>

#include "lib/list.h"
#include "lib/raw.h"
#include "lib/test.h"

#define TRACING		"/sys/kernel/tracing/"

/* The text lasts until the next call. Returns NULL if the file cannot be opened. */
static const char *read_file(const char *path)
{
	static char text[256 * KIB];
	FILE *file = fopen(path, "r");

	if (!file)
		return NULL;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return text;
}

static const char *read_info(pid_t pid, int fd)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%d", pid, fd);
	return read_file(path);
}

static const char *past(const char *text, const char *key)
{
	text = strstr(text, key);
	CHECK(text);
	return text + strlen(key);
}

static uint64_t number(const char *text, const char *key)
{
	return strtoull(past(text, key), NULL, 10);
}

static size_t occurrences(const char *text, const char *word)
{
	size_t count = 0;

	for (; (text = strstr(text, word)); text++)
		count++;
	return count;
}

TEST(fdinfo_agrees_with_the_statistics)
{
	int fd = open_heap(16 * MIB);
	struct node *list = new_list(2000, 3);
	struct kgc_stats stats;
	const char *text;

	SKIP_IF_NATIVE("fdinfo");
	ASSERT_EQ(0, kgc_external(MIB));
	collect_minor(2);
	collect_full(1);
	do {
		stats = heap_stats();
		text = read_info(getpid(), fd);
	} while (stats.handshakes != heap_stats().handshakes);
	EXPECT_EQ(getpid(), number(text, "kgc-owner:"));
	EXPECT_EQ(16 * MIB, number(text, "kgc-max_bytes:"));
	EXPECT_EQ(stats.minor_cycles, number(text, "kgc-minor_cycles:"));
	EXPECT_EQ(stats.bytes_allocated, number(text, "kgc-bytes_allocated:"));
	EXPECT_EQ(stats.bytes_live, number(text, "kgc-bytes_live:"));
	EXPECT_EQ(stats.refill_delays.count, number(text, "kgc-refill_delays:"));
	EXPECT_EQ(stats.stalled_threads, number(text, "kgc-stalled_threads:"));
	EXPECT_EQ(MIB, number(text, "kgc-bytes_external:"));
	EXPECT_NE(NULL, strstr(text, "kgc-cycle:\t3 full request "));
	EXPECT_EQ(NULL, strstr(text, "kgc-census:"));
	EXPECT_EQ(NULL, strstr(read_info(getpid(), open_device()), "kgc-"));
	kgc_keep_alive(list);
}

/* The kind and the occupancy of the cell around @object. */
static const char *cell_of(int fd, const void *object)
{
	char *cells;
	size_t cell_bytes = strtoull(past(read_info(getpid(), fd), "kgc-map:"), &cells, 10);

	CHECK(strcspn(cells + 1, "\n") <= 2 * 512);
	return cells + 1 + 2 * (((uintptr_t)object - own_block()->base) / cell_bytes);
}

TEST(map_shows_generation_and_occupancy)
{
	int fd = open_heap(32 * MIB);
	char *large = kgc_new_bytes(MIB);
	struct node *list = new_list(30000, 0);

	SKIP_IF_NATIVE("fdinfo");
	EXPECT_EQ(0, strncmp("l9", cell_of(fd, large + MIB / 2), 2));
	promote_all();
	EXPECT_EQ(0, strncmp("o9", cell_of(fd, list_at(list, 15000)), 2));
	EXPECT_EQ('n', *cell_of(fd, new_node(0)));
}

static int request_census(pid_t pid)
{
	return RAW_CALL(open_device(), KGC_IOC_CENSUS, kgc_ioc_census, .pid = pid);
}

static const char *take_census(int fd)
{
	const char *text;

	CHECK(!request_census(getpid()));
	while (!strstr(text = read_info(getpid(), fd), "kgc-census:"))
		usleep(1000);
	return text;
}

static void *new_of_type(const char *name, uint32_t bytes)
{
	uint64_t cache = 0;
	const struct kgc_type type = { .name = name, .fixed_bytes = bytes, .cache = &cache };

	return kgc_new(&type);
}

TEST(census_counts_the_live_objects_of_each_type)
{
	int fd = open_heap(16 * MIB);
	void *large = new_of_type("two\nkgc-type:\tlines", MIB);
	struct node *list = new_list(3000, 3);
	size_t nodes, bytes;
	const char *text;

	SKIP_IF_NATIVE("fdinfo");
	scrub_stack();
	text = past(take_census(fd), "kgc-type:\t1 1048584 two?kgc-type:?lines\n");
	CHECK(sscanf(text, "kgc-type: %zu %zu", &nodes, &bytes) == 2);
	EXPECT_TRUE(nodes >= 3000 && nodes < 3100);
	EXPECT_EQ(nodes * NODE_BYTES, bytes);
	kgc_keep_alive(large);
	kgc_keep_alive(list);
}

TEST(census_lists_a_bounded_number_of_types_and_totals_all)
{
	int fd = open_heap(16 * MIB);
	size_t objects, bytes;
	const char *text;

	SKIP_IF_NATIVE("fdinfo");
	for (int i = 1; i <= 300; i++)
		ASSERT_EQ(0, kgc_pin(new_of_type("many", 8 * i)));
	text = take_census(fd);
	EXPECT_EQ(256, occurrences(text, "kgc-type:"));
	EXPECT_NE(NULL, strstr(text, "kgc-type:\t1 2408 many\nkgc-type:\t1 2400 many\n"));
	CHECK(sscanf(past(text, "kgc-census:"), "%*u %zu %zu", &objects, &bytes) == 2);
	EXPECT_EQ(300, objects);
	EXPECT_EQ(8 * (300 * 301 / 2 + 300), bytes);
}

static int look_as_nobody(void *fd)
{
	CHECK(strstr(read_info(getpid(), *(int *)fd), "kgc-owner:"));
	CHECK(request_census(getpid()) == ENODEV);
	become_nobody();
	CHECK(!prctl(PR_SET_DUMPABLE, 1));
	CHECK(!read_info(getppid(), *(int *)fd));
	CHECK(!strstr(read_info(getpid(), *(int *)fd), "kgc-"));
	CHECK(request_census(getppid()) == EPERM);
	CHECK(request_census(INT32_MAX) == ESRCH);
	return 0;
}

TEST(another_user_sees_nothing_even_through_an_inherited_descriptor)
{
	int fd = open_heap(8 * MIB);
	struct child child;

	SKIP_IF_NATIVE("fdinfo");
	run_child(&child, look_as_nobody, &fd);
	EXPECT_TRUE(child_succeeded(&child));
}

static void write_tracing(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC);

	CHECK(fd >= 0 && write(fd, text, strlen(text)) >= 0);
	close(fd);
}

static bool was_traced(const char *text, const char *event, const char *fields)
{
	char line[128];

	snprintf(line, sizeof(line), "kgc_%s: owner=%d %s", event, getpid(), fields);
	return strstr(text, line);
}

TEST(tracepoints_follow_cycles_and_stalls)
{
	const char *text;
	void *half;

	SKIP_IF_NATIVE("tracepoints");
	make_heap(8 * MIB);
	write_tracing(TRACING "trace", "");
	write_tracing(TRACING "events/kgc/enable", "1");
	collect_full(1);
	half = kgc_new_bytes(4 * MIB);
	EXPECT_EQ(NULL, kgc_new_bytes(4 * MIB));
	kgc_keep_alive(half);
	write_tracing(TRACING "events/kgc/enable", "0");

	text = read_file(TRACING "trace");
	EXPECT_TRUE(was_traced(text, "cycle_begin", "cycle=1 kind=full cause=request used="));
	EXPECT_TRUE(was_traced(text, "phase", "cycle=1 phase=roots ns="));
	EXPECT_TRUE(was_traced(text, "phase", "cycle=1 phase=move ns="));
	EXPECT_TRUE(was_traced(text, "cycle_end", "cycle=1 kind=full ns="));
	EXPECT_TRUE(was_traced(text, "handshake", "sequence="));
	EXPECT_NE(NULL, strstr(text, " roots=1 "));
	EXPECT_NE(NULL, strstr(text, " cause=stall "));
	EXPECT_TRUE(was_traced(text, "stall", "ns="));
	EXPECT_NE(NULL, strstr(text, " error=-12\n"));
}

/* A child with a heap, which runs a cycle and answers for each byte that it is sent. */
struct subject {
	struct child child;
	int ends[2];
};

static int serve_as_subject(void *arg)
{
	struct subject *subject = arg;
	struct nodes *nodes;
	char byte = 0;

	close(subject->ends[0]);
	make_heap(128 * MIB);
	/* Its edges are more than the collector's buffer holds. */
	nodes = new_nodes(MIB);
	for (size_t i = 0; i < MIB; i++)
		kgc_store(&nodes->at[i], (struct node *)nodes);
	while (write(subject->ends[1], &byte, 1) == 1 && read(subject->ends[1], &byte, 1) == 1)
		collect_full(1);
	kgc_keep_alive(nodes);
	return 0;
}

static void start_subject(struct subject *subject)
{
	char byte;

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, subject->ends));
	child_start(&subject->child, serve_as_subject, subject);
	close(subject->ends[1]);
	CHECK(read(subject->ends[0], &byte, 1) == 1);
}

static bool end_subject(struct subject *subject)
{
	close(subject->ends[0]);
	child_wait(&subject->child);
	return child_succeeded(&subject->child);
}

static int open_of(pid_t pid, const char *name, int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return open(path, flags);
}

struct tracer {
	int device;
	int memory;
};

static int call_as_tracer(void *context, unsigned long request, struct kgc_ioc_snapshot *arg)
{
	const struct tracer *tracer = context;

	arg->size = sizeof(*arg);
	arg->flags = KGC_SNAPSHOT_OTHER;
	arg->memory_fd = tracer->memory;
	return -raw_ioctl(tracer->device, request, arg);
}

static int begin_with(int memory)
{
	struct tracer tracer = { open_device(), memory };
	struct kgc_ioc_snapshot arg = {};

	return call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_BEGIN, &arg);
}

TEST(a_snapshot_of_another_process_takes_its_memory_file)
{
	char directory[] = "/tmp/observe-XXXXXX";
	struct kgc__graph graph = {};
	struct subject subject;
	struct tracer tracer;
	pid_t pid;

	SKIP_IF_NATIVE("other processes");
	start_subject(&subject);
	pid = subject.child.pid;
	tracer = (struct tracer){ open_device(), open_of(pid, "mem", O_RDONLY) };
	ASSERT_EQ(0, kgc__read_graph(&graph, call_as_tracer, &tracer));
	EXPECT_GT(graph.edges.count, MIB);

	EXPECT_EQ(-EBADF, begin_with(-1));
	EXPECT_EQ(-EBADF, begin_with(open_of(pid, "environ", O_RDONLY)));
	EXPECT_EQ(-EBADF, begin_with(open_of(pid, "mem", O_PATH)));
	EXPECT_EQ(-EBADF, begin_with(open_of(pid, "mem", O_WRONLY)));
	ASSERT_TRUE(mkdtemp(directory) && !chdir(directory));
	EXPECT_EQ(-EBADF, begin_with(open("mem", O_RDWR | O_CREAT, 0600)));
	EXPECT_TRUE(!unlink("mem") && !rmdir(directory));
	EXPECT_EQ(-ENODEV, begin_with(open_of(getpid(), "mem", O_RDONLY)));
	EXPECT_TRUE(end_subject(&subject));
}

TEST(a_process_and_the_reader_of_its_snapshot_each_outlive_the_other)
{
	uint64_t word;
	struct kgc_ioc_snapshot arg = { .words = (uintptr_t)&word, .count = 1 }, silent = arg;
	struct subject subject;
	struct tracer tracer;
	char byte = 0;

	SKIP_IF_NATIVE("other processes");
	start_subject(&subject);
	tracer = (struct tracer){ open_device(), open_of(subject.child.pid, "mem", O_RDONLY) };
	ASSERT_EQ(0, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_BEGIN, &arg));
	ASSERT_EQ(0, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_READ, &arg));
	ASSERT_EQ(1, write(subject.ends[0], &byte, 1));
	ASSERT_EQ(1, read(subject.ends[0], &byte, 1));
	EXPECT_EQ(-ENOBUFS, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_READ, &arg));

	/* A reader that is never heard of again keeps the next one out only for a while. */
	ASSERT_EQ(0, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_BEGIN, &silent));
	ASSERT_EQ(0, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_BEGIN, &arg));
	EXPECT_EQ(-ETIMEDOUT, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_READ, &silent));

	ASSERT_EQ(0, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_READ, &arg));
	EXPECT_TRUE(end_subject(&subject));
	EXPECT_EQ(-ENODEV, call_as_tracer(&tracer, KGC_IOC_SNAPSHOT_READ, &arg));
}

TEST_HARNESS_MAIN
