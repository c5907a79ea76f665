// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Cases for the shims and for native.h, linked with the static archive. The one
 * argument names a case, which aborts if it fails.
 */
#include <fcntl.h>
#include <linux/kgc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "native.h"
#include "os/owner.h"
#include "os/kthread.h"
#include "os/thread.h"

#define CHECK(condition)	WARN_ON_ONCE(!(condition))
#define NR_RUNNERS		4
#define ROUNDS			20000

static unsigned long model_find(const bool *model, unsigned long size, unsigned long from, bool bit)
{
	while (from < size && model[from] != bit)
		from++;
	return min(from, size);
}

static void bitmaps(void)
{
	enum { BITS = 300 };
	DECLARE_BITMAP(map, BITS) = {};
	bool model[BITS] = {};

	for (int round = 0; round < ROUNDS; round++) {
		unsigned long start = random() % BITS, count = random() % (BITS - start + 1);
		unsigned long size = random() % (BITS + 1), from = random() % BITS;
		unsigned long weight = 0, last = size, area = from, wanted = random() % 70 + 1;
		bool bit = random() & 1;

		(bit ? bitmap_set : bitmap_clear)(map, start, count);
		memset(model + start, bit, count);
		for (unsigned long i = 0; i < size; i++) {
			weight += model[i];
			last = model[i] ? i : last;
		}
		while (area + wanted <= size && model_find(model, size, area, true) < area + wanted)
			area++;

		CHECK(find_next_bit(map, size, from) == model_find(model, size, from, true));
		CHECK(find_next_zero_bit(map, size, from) == model_find(model, size, from, false));
		CHECK(find_last_bit(map, size) == last);
		CHECK(bitmap_weight(map, size) == weight);
		if (area + wanted <= size)
			CHECK(bitmap_find_next_zero_area(map, size, from, wanted, 0) == area);
		else
			CHECK(bitmap_find_next_zero_area(map, size, from, wanted, 0) > size);
	}
}

static void xarray_ids(void)
{
	enum { IDS = 5000 };
	bool model[IDS] = { [0] = true };
	struct xarray xa;

	xa_init_flags(&xa, XA_FLAGS_ALLOC1);
	for (int round = 0; round < ROUNDS; round++) {
		unsigned long lowest = model_find(model, IDS, 0, false);
		u32 id = random() % (IDS - 1) + 1;

		if (random() % 4 == 0) {
			CHECK(xa_erase(&xa, id) == (model[id] ? xa_mk_value(id) : NULL));
			model[id] = false;
		} else if (xa_alloc(&xa, &id, xa_mk_value(lowest), XA_LIMIT(0, IDS - 1), 0)) {
			CHECK(lowest == IDS);
		} else {
			CHECK(id == lowest);
			model[id] = true;
		}
	}
	xa_destroy(&xa);
	CHECK(xa_empty(&xa));
}

static void xarray_order(void)
{
	unsigned long index, expected = 0;
	struct xarray xa;
	void *entry;

	xa_init(&xa);
	for (int bits = 0; bits <= BITS_PER_LONG; bits++)
		CHECK(!xa_insert(&xa, bits ? GENMASK(bits - 1, 0) : 0, xa_mk_value(bits), 0));
	CHECK(xa_insert(&xa, ULONG_MAX, &xa, 0) == -EBUSY);
	xa_for_each(&xa, index, entry) {
		CHECK(index == expected && xa_to_value(entry) == hweight64(index));
		CHECK(!xa_empty(&xa) && xa_erase(&xa, index) == entry && !xa_load(&xa, index));
		expected = expected << 1 | 1;
	}
	CHECK(index == ULONG_MAX && xa_empty(&xa));
	xa_destroy(&xa);
}

static struct {
	struct mutex mutex;	/* for count */
	struct rw_semaphore sem;
	wait_queue_head_t queue;
	unsigned long count, pair[2];
	atomic_t next_seat, turn, interrupted;
} shared;

static void contend(void *unused)
{
	for (int round = 0; round < ROUNDS; round++) {
		unsigned long count;

		mutex_lock(&shared.mutex);
		count = shared.count;
		if (round % 512 == 0)
			usleep_range(20, 20);
		shared.count = count + 1;
		mutex_unlock(&shared.mutex);

		down_write(&shared.sem);
		CHECK(!down_read_trylock(&shared.sem));
		shared.pair[0]++;
		if (round % 512 == 0)
			usleep_range(20, 20);
		shared.pair[1]++;
		up_write(&shared.sem);

		down_read(&shared.sem);
		CHECK(shared.pair[0] == shared.pair[1] && !down_write_trylock(&shared.sem));
		up_read(&shared.sem);
	}
}

/* One lost wake-up stops everybody. */
static void take_turns(void *unused)
{
	for (int turn = atomic_fetch_inc(&shared.next_seat); turn < ROUNDS; turn += NR_RUNNERS) {
		wait_event(shared.queue, atomic_read(&shared.turn) == turn);
		atomic_inc(&shared.turn);
		wake_up_all(&shared.queue);
	}
	if (wait_event_killable(shared.queue, false) == -ERESTARTSYS)
		atomic_inc(&shared.interrupted);
}

static void run_runners(void (*fn)(void *arg))
{
	struct kgc_owner *owner = kgc_owner_create();
	struct kgc_kthread *kthreads[NR_RUNNERS];

	for (int i = 0; i < NR_RUNNERS; i++)
		kthreads[i] = kgc_kthread_start(owner, i, fn, NULL);
	for (int i = 0; i < NR_RUNNERS; i++) {
		kgc_kthread_interrupt(kthreads[i]);
		kgc_kthread_join(kthreads[i]);
	}
	kgc_owner_destroy(owner);
}

static void locks(void)
{
	run_runners(contend);
	CHECK(shared.count == NR_RUNNERS * ROUNDS && shared.pair[0] == NR_RUNNERS * ROUNDS);
}

static void waits(void)
{
	run_runners(take_turns);
	CHECK(atomic_read(&shared.turn) == ROUNDS);
	CHECK(atomic_read(&shared.interrupted) == NR_RUNNERS);
	CHECK(wait_event_interruptible_hrtimeout(shared.queue, false, 1000) == -ETIME);
	CHECK(wait_event_killable_timeout(shared.queue, false, 1) == 0);
	CHECK(wait_event_killable_timeout(shared.queue, true, 7) == 7);
	CHECK(!wq_has_sleeper(&shared.queue));
}

static atomic_t allocations_left;

static bool count_down(void)
{
	return !atomic_dec_return(&allocations_left);
}

static long use_heap(int fd)
{
	u64 frame = (u64)__builtin_frame_address(0);
	struct kgc_ioc_attach attach = { sizeof(attach), 0, frame - SZ_64K, frame };
	struct kgc_ioc_init init = { sizeof(init), .max_bytes = SZ_16M, .workers = 2 };
	struct kgc_ioc_plain collect = { sizeof(collect) };
	long heap, tables, err = kgc_native_ioctl(fd, KGC_IOC_INIT, &init);

	if (err)
		return err;
	heap = kgc_native_mmap(init.out_heap_length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	tables = kgc_native_mmap(init.out_tables_length, PROT_READ, MAP_SHARED, fd,
				 init.out_tables_offset);
	CHECK(heap > 0 && tables > 0);
	err = kgc_native_ioctl(fd, KGC_IOC_ATTACH, &attach) ?:
	      kgc_native_ioctl(fd, KGC_IOC_COLLECT, &collect);
	CHECK(!kgc_native_munmap((void *)heap, init.out_heap_length));
	CHECK(!kgc_native_munmap((void *)tables, init.out_tables_length));
	return err;
}

/* Fails each allocation of a heap's life in turn, all in one process. */
static void lifetimes(void)
{
	int failures = 0;

	kgc_native_fail_allocation = count_down;
	for (int nth = 1; atomic_read(&allocations_left) <= 0; nth++) {
		struct kgc_ioc_init join = { sizeof(join), KGC_INIT_JOIN };
		int fd = kgc_native_open(O_RDWR);
		long err;

		CHECK(kgc_native_ioctl(fd, KGC_IOC_INIT, &join) == -ENOENT);
		atomic_set(&allocations_left, nth);
		err = use_heap(fd);
		CHECK(!kgc_native_close(fd));
		CHECK(!err || (err == -ENOMEM && atomic_read(&allocations_left) <= 0));
		failures += !!err;
	}
	CHECK(failures > 5);
}

/* A worker's snapshot comes from kvmalloc(), so a member that is left alone holds garbage. */
static void snapshots(void)
{
	const struct native_rest rest = { .sp = PAGE_SIZE };
	struct kgc_task *task = native_task_create();
	static struct kgc_snapshot snapshot;

	memset(&snapshot, 1, sizeof(snapshot));
	native_rest_begin(&rest);
	CHECK(kgc_task_snapshot_begin(task, &snapshot, false));
	CHECK(snapshot.sp == rest.sp && !snapshot.signal_pending);
	CHECK(!snapshot.frames[0].end && !snapshot.frames[1].end);
	CHECK(kgc_task_snapshot_end(task, &snapshot));
	native_rest_end();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "bitmaps", bitmaps }, { "xarray_ids", xarray_ids },
		{ "xarray_order", xarray_order }, { "locks", locks }, { "waits", waits },
		{ "lifetimes", lifetimes }, { "snapshots", snapshots },
	};

	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(cases); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	return 2;
}
