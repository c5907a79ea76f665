// SPDX-License-Identifier: GPL-2.0
/*
 * Processes that damage their own heaps and misuse their mappings while cycles run.
 * Each case keeps a heap of its own beside them, which must come to no harm. The
 * guest's runner looks for the rest: warnings, hangs and leaks. For a long run:
 *
 *	KGC_SEED		the first heap's random choices; each next heap's is one more
 *	KGC_HOSTILE_HEAPS	how many heaps to damage
 */
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "lib/list.h"
#include "lib/raw.h"
#include "lib/script.h"
#include "lib/test.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE	23	/* musl lacks it */
#endif

#define LENGTH		1000
#define SCRIPTS		3
#define SCRIPT_BYTES	1500
#define HONEST_BYTES	scaled(750, 150)
#define OWN_BYTE	0x42
#define SECRET_BYTE	0xa7
#define SECRET_WORD	(SECRET_BYTE * 0x0101010101010101ULL)
#define LARGE_BYTES	(128 * KIB)

/* Damage may rightly stall a heap for good. An attack ends after this many polls with no cycle. */
#define MOST_POLLS	scaled(300, 600)

FIXTURE(bystander) {
	struct node *list;
};

/* A heap that has huge pages maps all of its pages in another way. */
FIXTURE_VARIANT(bystander) {
	const char *options;
};

FIXTURE_VARIANT_ADD(bystander, small_pages) { "" };
FIXTURE_VARIANT_ADD(bystander, huge_pages) { "min=2M" };

FIXTURE_SETUP(bystander)
{
	if (is_native())
		SKIP(return, "the native build has no kernel to protect");
	ASSERT_EQ(0, setenv("KGC_OPTIONS", variant->options, 1));
	catch_access_faults();
	make_heap(4 * MIB);
	self->list = new_list(LENGTH, 1);
	ASSERT_EQ(0, kgc_pin(self->list));
}

FIXTURE_TEARDOWN(bystander)
{
	if (!self->list)
		return;
	EXPECT_EQ(0, kgc_collect());
	EXPECT_TRUE(list_intact(self->list, LENGTH));
}

/* Shared with the child that makes it. */
struct attack {
	uint64_t seed;
	int started;
	int finished;
	int over;
	bool failed;
	uint64_t cycles;
};

static long device_ioctl(int fd, unsigned long request, void *arg)
{
	return -raw_ioctl(fd, request, arg);
}

static int map_inherited(int fd, const struct kgc_ioc_init *init)
{
	if (mmap(NULL, init->out_heap_length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) ==
	    MAP_FAILED ||
	    mmap(NULL, init->out_tables_length, PROT_READ, MAP_SHARED, fd,
		 init->out_tables_offset) == MAP_FAILED)
		return -errno;
	return 0;
}

static void *run_random_script(void *arg)
{
	const struct script_device device = {
		.fd = kgc__fd(), .ioctl = device_ioctl, .map = map_inherited, .close = close,
	};
	struct attack *attack = arg;
	int number = __atomic_add_fetch(&attack->started, 1, __ATOMIC_RELAXED);
	uint64_t random = (attack->seed * SCRIPTS + number) * 0x9e3779b97f4a7c15;
	uint8_t bytes[SCRIPT_BYTES];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = next_random(&random) >> 32;
	run_script(&device, bytes, scaled(SCRIPT_BYTES, SCRIPT_BYTES / 2), HONEST_BYTES, false);
	raise_count(&attack->finished);
	return NULL;
}

/* Changes words and puts them back at once, to fall between a check and a use. */
static void flicker(const struct kgc_thread_block *block, uint64_t blocks, uint64_t *random)
{
	const uint64_t first = block->base + FIRST_REGION_AT;
	const uint64_t cards = block->base + block->heap_bytes + FIRST_REGION_AT / CARD_BYTES;
	const uint64_t card_bytes = block->heap_bytes >> KGC_CARD_SHIFT;
	const uint64_t starts[] = { first, cards, cards + card_bytes, blocks };
	const uint64_t lengths[] = { MIB, 2 * KIB, 2 * KIB, 64 * KIB };
	size_t part = next_random(random) % ARRAY_SIZE(starts);
	uint64_t address = starts[part] + (next_random(random) % lengths[part] & ~7ULL);

	for (int i = 0; i < 32; i++, address += sizeof(uint64_t)) {
		uint64_t word = peek(address);

		if (!poke(address, word ^ 1ULL << next_random(random) % 48))
			return;
		poke(address, word);
	}
}

/* Runs until it is killed. Half of the seeds add flickering to the scripts' damage. */
static int attack_own_heap(void *arg)
{
	static const int modes[] = { KGC_FORK_NONE, KGC_FORK_COPY, KGC_FORK_SHARE };
	struct kgc_config config = { .max_bytes = 8 * MIB, .tagging = SCRIPT_TAGGING };
	struct attack *attack = arg;
	struct kgc_thread_block layout;
	uint64_t random = attack->seed;

	/* The scripts' children copy every page, share pages, or are members. */
	config.fork = modes[attack->seed % ARRAY_SIZE(modes)];
	CHECK(!kgc_init(&config));
	layout = *own_block();
	for (int i = 0; i < SCRIPTS; i++)
		start_thread(run_random_script, attack);
	for (;;) {
		struct kgc_ioc_error error = { .size = sizeof(error) };
		struct kgc_stats stats = { .size = sizeof(stats) };
		bool finished = read_count(&attack->finished) == SCRIPTS;

		CHECK(!raw_ioctl(kgc__fd(), KGC_IOC_STATS, &stats));
		CHECK(!raw_ioctl(kgc__fd(), KGC_IOC_ERROR, &error));
		attack->cycles = stats.minor_cycles + stats.full_cycles;
		attack->failed = error.out_message[0];
		if (attack->failed || finished)
			raise_count(&attack->over);
		for (int i = 0; attack->seed % 2 && attack->cycles > 2 && i < 100; i++)
			flicker(&layout, (uintptr_t)kgc__self, &random);
		usleep(2000);
	}
}

static void await_end(const struct attack *attack)
{
	uint64_t cycles = 0;

	for (size_t polls = 0; polls < MOST_POLLS && !read_count(&attack->over); polls++) {
		usleep(2000);
		if (cycles != __atomic_load_n(&attack->cycles, __ATOMIC_RELAXED))
			polls = 0;
		cycles = __atomic_load_n(&attack->cycles, __ATOMIC_RELAXED);
	}
}

static unsigned long hostile_heaps(void)
{
	return env_number("KGC_HOSTILE_HEAPS", scaled(6, 2));
}

TEST_F_TIMEOUT(bystander, damaged_heaps_fail_alone_and_stay_killable, 120 + 10 * hostile_heaps())
{
	struct attack *attack = map_shared(sizeof(*attack));
	uint64_t seed = env_number("KGC_SEED", 1 + (*variant->options ? hostile_heaps() : 0));
	uint64_t cycles = 0, failed = 0, i;
	struct child child;

	/* Not all damage is noticed, and a run has to see what happens when it is. */
	for (i = 0; i < hostile_heaps() || !failed; i++) {
		*attack = (struct attack){ .seed = seed + i };
		child_start(&child, attack_own_heap, attack);
		while (!read_count(&attack->started))
			usleep(1000);
		await_end(attack);
		kill(child.pid, SIGKILL);
		child_wait(&child);
		ASSERT_EQ(SIGKILL, child.signal)
			TH_LOG("KGC_SEED=%lu: %s", seed + i, child.errors);
		cycles += attack->cycles;
		failed += attack->failed;
	}
	TH_LOG("%lu heaps, %lu of which failed, in %lu cycles", i, failed, cycles);
	EXPECT_GT(cycles, 0);
}

TEST_F(bystander, scripts_know_every_ioctl_of_the_module)
{
	for (unsigned int number = 0; number <= _IOC_NRMASK; number++) {
		unsigned long request = _IO(KGC_IOC_TYPE, number);
		bool is_known = false;

		for (size_t i = 0; i < script_nr_ioctls; i++)
			is_known |= script_ioctls[i].request == request;
		EXPECT_EQ(is_known ? EFAULT : ENOTTY, raw_ioctl(kgc__fd(), request, NULL))
			TH_LOG("ioctl %#lx", request);
	}
}

/* It touches neither mapping, so it outlives them. Returns the errno that stopped it. */
static void *collect_until_refused(void *cycles)
{
	int err = kgc_attach();

	for (int i = 0; !err; i++) {
		err = RAW_CALL(kgc__fd(), KGC_IOC_COLLECT, kgc_ioc_plain,
			       .flags = i % 2 ? KGC_COLLECT_TRIM : KGC_COLLECT_MINOR);
		raise_count(cycles);
	}
	return (void *)(long)err;
}

static struct node *start_busy_heap(pthread_t *collector, int *cycles)
{
	struct node *list;

	make_heap(8 * MIB);
	list = new_list(LENGTH, 2);
	*collector = start_thread(collect_until_refused, cycles);
	wait_for_count(cycles, 1);
	return list;
}

/* Whether each is refused differs between kernels. None may change what the heap holds. */
static void misuse_mapping(void *start, size_t length, int prot)
{
	static const int advice[] = {
		MADV_DONTNEED, MADV_FREE, MADV_REMOVE, MADV_WILLNEED, MADV_HUGEPAGE, MADV_MERGEABLE,
		MADV_COLD, MADV_PAGEOUT, MADV_POPULATE_WRITE, MADV_WIPEONFORK, MADV_DODUMP,
	};
	const size_t page = getpagesize();

	for (size_t i = 0; i < ARRAY_SIZE(advice); i++) {
		madvise(start, length, advice[i]);
		madvise(start + page, page, advice[i]);
	}
	mlock2(start, length, MLOCK_ONFAULT);
	CHECK(munmap(start + page, page));
	CHECK(mprotect(start, page, PROT_NONE));
	CHECK(mremap(start, length, 2 * length, MREMAP_MAYMOVE) == MAP_FAILED);
	CHECK(mremap(start, 0, length, MREMAP_MAYMOVE) == MAP_FAILED);
	CHECK(!mprotect(start, length, PROT_NONE) && !mprotect(start, length, prot));
}

static int misuse_both_mappings(void *unused)
{
	pthread_t collector;
	int cycles = 0;
	struct node *list = start_busy_heap(&collector, &cycles);
	struct kgc_ioc_init heap = describe_heap(kgc__fd());

	while (read_count(&cycles) < (int)scaled(20, 6)) {
		misuse_mapping((void *)heap.out_heap_address, heap.out_heap_length,
			       PROT_READ | PROT_WRITE);
		misuse_mapping((void *)heap.out_tables_address, heap.out_tables_length, PROT_READ);
		CHECK(list_intact(list, LENGTH));
		list = new_list(LENGTH, 2);
	}
	return kgc_collect();
}

TEST_F(bystander, misused_mappings_lose_nothing)
{
	struct child child;

	run_child(&child, misuse_both_mappings, NULL);
	EXPECT_TRUE(child_succeeded(&child));
}

/* The kernel goes on with its own view, and must not put pages into what lies there now. */
static int replace_mapping(void *arg)
{
	int cycles = 0, round = *(int *)arg;
	struct kgc_ioc_init heap;
	pthread_t collector;
	size_t length;
	char *start;

	start_busy_heap(&collector, &cycles);
	heap = describe_heap(kgc__fd());
	start = (char *)(round % 2 ? heap.out_tables_address : heap.out_heap_address);
	length = round % 2 ? heap.out_tables_length : heap.out_heap_length;
	usleep(round * 300);
	CHECK(mmap(start, length, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
	      start);
	CHECK((long)join_thread(collector) == ENODEV);
	for (size_t at = 0; at < MIB; at += getpagesize())
		CHECK(!*(uint64_t *)(start + at));
	return 0;
}

TEST_F(bystander, replacing_a_mapping_in_a_cycle_ends_the_heap)
{
	struct child child;

	for (int round = 0; round < (int)scaled(6, 2); round++) {
		run_child(&child, replace_mapping, &round);
		ASSERT_TRUE(child_succeeded(&child));
	}
}

/* The kernel trusts them, and a debugger's writes ignore the protection of a page. */
TEST_F(bystander, forwarding_tables_cannot_be_written_by_any_route)
{
	int memory = open("/proc/self/mem", O_RDWR), zero = open("/dev/zero", O_RDONLY);
	struct iovec table, local;
	uint64_t word;

	ASSERT_EQ(0, kgc_collect_minor());
	table = (struct iovec){ (void *)own_block()->tables[KGC_YOUNG], sizeof(word) };
	local = (struct iovec){ &word, sizeof(word) };
	ASSERT_EQ(sizeof(word), pread(memory, &word, sizeof(word), (off_t)table.iov_base));
	EXPECT_FALSE(poke((uintptr_t)table.iov_base, word));
	EXPECT_EQ(-1, pwrite(memory, &word, sizeof(word), (off_t)table.iov_base));
	EXPECT_EQ(-1, process_vm_writev(getpid(), &local, 1, &table, 1, 0));
	EXPECT_EQ(-1, readv(zero, &table, 1));
}

static NOINLINE uintptr_t new_own_bytes(void)
{
	void *object = kgc_new_bytes(LARGE_BYTES);

	CHECK(object);
	return hide(memset(object, OWN_BYTE, LARGE_BYTES));
}

/* Returns the first page boundary in an object that nothing keeps alive. */
static void *page_in(uintptr_t hidden)
{
	return (void *)(((uintptr_t)reveal(hidden) | (getpagesize() - 1)) + 1);
}

/* Leaves the machine's most recently freed pages full of the secret. */
static int spread_secret(void *unused)
{
	make_heap(16 * MIB);
	for (size_t done = 0; done < scaled(8, 4) * MIB; done += 16 * KIB) {
		void *object = kgc_new_bytes(16 * KIB);

		CHECK(object && !kgc_pin(memset(object, SECRET_BYTE, 16 * KIB)));
	}
	return 0;
}

/* Returns how many bytes it could read, from @start to the first hole. */
static size_t search_for_secret(uint64_t start)
{
	uint64_t page[512];
	struct iovec local = { page, sizeof(page) }, remote = { (void *)start, sizeof(page) };

	while (process_vm_readv(getpid(), &local, 1, &remote, 1, 0) > 0) {
		for (size_t i = 0; i < ARRAY_SIZE(page); i++)
			CHECK(page[i] != SECRET_WORD);
		remote.iov_base += sizeof(page);
	}
	return (uintptr_t)remote.iov_base - start;
}

static int look_into_new_heap(void *unused)
{
	const struct kgc_thread_block *block;
	uint64_t cards;

	make_heap(16 * MIB);
	block = own_block();
	cards = block->base + block->heap_bytes + FIRST_REGION_AT / CARD_BYTES;
	CHECK(!kgc_pin(new_list(LENGTH, 2)));
	/* The pages of the second are committed one by one. */
	CHECK(!kgc_pin(kgc_new_bytes(MIB / 2 - 8)) && !kgc_pin(kgc_new_bytes(2 * MIB)));
	collect_minor(1);
	CHECK(search_for_secret(block->base + FIRST_REGION_AT) > 2 * MIB);
	CHECK(search_for_secret(cards));
	CHECK(search_for_secret(cards + (block->heap_bytes >> KGC_CARD_SHIFT)));
	CHECK(search_for_secret((uintptr_t)block));
	CHECK(search_for_secret(block->tables[KGC_YOUNG]));
	return 0;
}

TEST_F(bystander, no_page_shows_another_owners_data)
{
	struct child child;

	run_child(&child, spread_secret, NULL);
	ASSERT_TRUE(child_succeeded(&child));
	run_child(&child, look_into_new_heap, NULL);
	EXPECT_TRUE(child_succeeded(&child));
}

static NOINLINE void splice_dead_page(int pipe)
{
	struct iovec page = { page_in(new_own_bytes()), getpagesize() };

	CHECK(vmsplice(pipe, &page, 1, 0) == getpagesize());
}

/* A pipe holds a page just as I/O does, but for as long as the test likes. */
TEST_F(bystander, page_that_io_holds_goes_to_nobody_else)
{
	const int pages = 8;
	uint64_t before = heap_stats().bytes_returned;
	unsigned char byte[512];
	struct child child;
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	for (int i = 0; i < pages; i++)
		splice_dead_page(ends[1]);
	scrub_stack();
	ASSERT_EQ(0, kgc_trim());
	ASSERT_GE(heap_stats().bytes_returned - before, pages / 2 * LARGE_BYTES);
	run_child(&child, spread_secret, NULL);
	ASSERT_TRUE(child_succeeded(&child));
	for (size_t done = 0; done < (size_t)pages * getpagesize(); done += sizeof(byte)) {
		ASSERT_EQ(sizeof(byte), read(ends[0], byte, sizeof(byte)));
		ASSERT_EQ(OWN_BYTE, byte[0]);
		ASSERT_EQ(0, memcmp(byte, byte + 1, sizeof(byte) - 1));
	}
}

struct direct_reader {
	int fd;
	uintptr_t target;	/* hidden */
	int reads;
	int stop;
};

/* It never attaches, so its pointer keeps nothing alive. */
static void *read_into_dying_objects(void *arg)
{
	struct direct_reader *reader = arg;

	while (!read_count(&reader->stop)) {
		void *buffer = page_in(__atomic_load_n(&reader->target, __ATOMIC_RELAXED));

		CHECK(pread(reader->fd, buffer, LARGE_BYTES / 2, 0) >= 0 || errno == EFAULT);
		raise_count(&reader->reads);
	}
	return NULL;
}

static int free_under_direct_io(void *fd)
{
	struct direct_reader reader = { .fd = *(int *)fd };
	pthread_t thread;

	make_heap(8 * MIB);
	reader.target = new_own_bytes();
	thread = start_thread(read_into_dying_objects, &reader);
	for (size_t round = 0; round < scaled(20, 6); round++) {
		__atomic_store_n(&reader.target, new_own_bytes(), __ATOMIC_RELAXED);
		wait_for_count(&reader.reads, read_count(&reader.reads) + 1);
		scrub_stack();
		CHECK(!kgc_trim());
	}
	raise_count(&reader.stop);
	join_thread(thread);
	return heap_stats().bytes_returned < LARGE_BYTES;
}

TEST_F(bystander, objects_may_die_under_direct_io)
{
	int fd = open(access("/dev/ram0", R_OK) ? "/proc/self/exe" : "/dev/ram0",
		      O_RDONLY | O_DIRECT);
	struct child child;

	ASSERT_GE(fd, 0);
	run_child(&child, free_under_direct_io, &fd);
	EXPECT_TRUE(child_succeeded(&child));
}

/* Moves one descriptor over a socket. Sends @fd, or receives one if that is negative. */
static int pass_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(fd))];
	} control = {
		.header.cmsg_len = CMSG_LEN(sizeof(fd)),
		.header.cmsg_level = SOL_SOCKET,
		.header.cmsg_type = SCM_RIGHTS,
	};
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &(char){ 0 }, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	CHECK((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) == 1);
	memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static int lend_descriptor(void *socket)
{
	pthread_t collector;
	int cycles = 0;

	start_busy_heap(&collector, &cycles);
	pass_descriptor(*(int *)socket, kgc__fd());
	return (long)join_thread(collector);
}

static bool is_useless(int fd)
{
	for (size_t i = 0; i < script_nr_ioctls; i++) {
		unsigned long request = script_ioctls[i].request;
		uint64_t arg[64] = { sizeof(arg) };

		/* Any process may try to inherit, but this descriptor has nothing to leave. */
		if (raw_ioctl(fd, request, arg) != (request == KGC_IOC_INHERIT ? EINVAL : EPERM))
			return false;
	}
	return mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0) == MAP_FAILED &&
	       errno == EPERM;
}

static int try_inherited(void *fd)
{
	return !is_useless(*(int *)fd);
}

TEST_F(bystander, descriptor_is_useless_to_any_other_process)
{
	int sockets[2], own = dup(kgc__fd()), passed;
	struct child child;

	run_child(&child, try_inherited, &own);
	EXPECT_TRUE(child_succeeded(&child));

	ASSERT_EQ(0, socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	child_start(&child, lend_descriptor, &sockets[1]);
	passed = pass_descriptor(sockets[0], -1);
	EXPECT_TRUE(is_useless(passed));
	kill(child.pid, SIGKILL);
	child_wait(&child);
	EXPECT_EQ(SIGKILL, child.signal);
	EXPECT_TRUE(is_useless(passed));
}

/* Pages that the heap has given up must leave the copy too, before anyone else gets them. */
static int fork_with_mapping(void *unused)
{
	struct kgc_ioc_init heap;
	int ends[2], status;
	uint64_t *object;
	pid_t pid;

	make_heap(8 * MIB);
	heap = describe_heap(kgc__fd());
	object = reveal(new_own_bytes());
	CHECK(!pipe(ends));
	if (madvise((void *)heap.out_heap_address, heap.out_heap_length, MADV_DOFORK))
		return errno == EINVAL ? KSFT_SKIP : KSFT_FAIL;
	pid = fork();
	if (!pid)
		_exit(read(ends[0], &status, 1) != 1 || poke((uintptr_t)object, 1));
	CHECK(!munmap((void *)heap.out_heap_address, heap.out_heap_length));
	/* A call that finds the heap gone does not wait for its pages to go. */
	while (process_vm_readv(pid, &(struct iovec){ &status, 1 }, 1,
				&(struct iovec){ object, 1 }, 1, 0) == 1)
		usleep(1000);
	CHECK(write(ends[1], "", 1) == 1 && waitpid(pid, &status, 0) == pid);
	return !!status;
}

TEST_F(bystander, forked_copy_of_the_mapping_loses_its_pages_with_the_heap)
{
	struct child child;

	run_child(&child, fork_with_mapping, NULL);
	if (child.exit_code == KSFT_SKIP)
		SKIP(return, "this kernel lets no child inherit such a mapping");
	EXPECT_TRUE(child_succeeded(&child));
}

TEST_HARNESS_MAIN
