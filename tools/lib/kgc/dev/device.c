// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The file operations of /dev/kgc, for the one heap of this process.
 */
#include <linux/kgc.h>

#include "control/collector.h"
#include "dev/descriptor.h"
#include "dev/ioctl.h"
#include "native.h"
#include "os/owner.h"
#include "os/process.h"
#include "os/syscall.h"
#include "os/thread.h"

#define NR_MAPPINGS	2

struct mapping {
	u64 start;
	u64 end;
};

/**
 * struct device - the process's heap, and what keeps it
 * @lock: Covers changes to the rest.
 * @gc: The heap, or NULL.
 * @users: Its joined descriptors and its mappings.
 * @stopped: A mapping has been removed.
 * @mappings: By &enum kgc_mapping; empty if there is none.
 */
static struct device {
	struct mutex lock;	/* see above */
	struct kgc_collector *gc;
	unsigned int users;
	bool stopped;
	struct mapping mappings[NR_MAPPINGS];
} device;

/* A copy for a forked child, and its descriptor. */
struct copy {
	struct list_head link;
	struct kgc_collector *gc;
	int fd;
};

/* Under the device's lock. A child finds them as they were, since one thread forks at a time. */
static LIST_HEAD(copies);

struct call {
	int fd;
	unsigned int request;
	void *address;
	size_t length;
	int prot;
	int flags;
	u64 offset;
};

/* A coroutine's stack passes between threads in ways that ThreadSanitizer cannot see. */
#define ON_PROGRAM_STACK	__attribute__((no_sanitize_thread))

static __always_inline ON_PROGRAM_STACK long enter(long (*fn)(void *call), struct call *call)
{
	struct native_rest entry = {};

	entry.sp = arch_save_preserved(entry.words);
	return native_enter(&entry, fn, call);
}

static int check_joined(int fd)
{
	switch (descriptor_state(fd)) {
	case DESCRIPTOR_JOINED:
		return 0;
	case DESCRIPTOR_OPEN:
		return -ENODEV;
	case DESCRIPTOR_INHERITED:
		return -EPERM;
	default:
		return -EBADF;
	}
}

static void stop(void)
{
	if (!device.stopped)
		kgc_collector_stop(device.gc);
	device.stopped = true;
}

static void put_heap(void)
{
	if (--device.users)
		return;
	stop();
	kgc_collector_destroy(device.gc);
	kgc_owner_set_readable(NULL, false);
	WRITE_ONCE(device.gc, NULL);
	device.stopped = false;
}

bool native_device_has_heap(void)
{
	return READ_ONCE(device.gc);
}

int native_device_take_signal(int number)
{
	int err;

	mutex_lock(&device.lock);
	err = native_catch_signal(number);
	WRITE_ONCE(native_ioctls_block_signals, !err && !native_handlers_are_wrapped);
	mutex_unlock(&device.lock);
	return err;
}

static int find_heap(const struct kgc_ioc_init *init)
{
	struct kgc_collector *gc;

	if (device.gc)
		return kgc_collector_join(device.gc, init);
	if (init->flags & KGC_INIT_JOIN)
		return -ENOENT;
	native_memory_set_stress(init->stress);
	gc = kgc_collector_create(init);
	if (IS_ERR(gc))
		return PTR_ERR(gc);
	WRITE_ONCE(device.gc, gc);
	return 0;
}

static int init_heap(int fd, struct kgc_ioc_init __user *arg)
{
	struct kgc_ioc_init init;
	int err = kgc_ioctl_read_init(&init, arg);

	if (err)
		return err;
	mutex_lock(&device.lock);
	err = find_heap(&init);
	if (!err) {
		device.users++;
		kgc_heap_describe(&device.gc->heap, &init);
		if (copy_to_user(arg, &init, sizeof(init)))
			err = -EFAULT;
		if (!err && descriptor_state(fd) == DESCRIPTOR_OPEN)
			descriptor_join(fd);
		else
			put_heap();
	}
	mutex_unlock(&device.lock);
	return err;
}

static int fork_heap(struct kgc_ioc_fork __user *arg)
{
	struct kgc_member *child = kgc_ioctl_fork(kgc_members_first(&device.gc->members), arg);
	struct kgc_collector *gc;
	struct copy *copy;
	int fd;

	if (IS_ERR(child))
		return PTR_ERR(child);
	gc = kgc_collector_of(child);
	copy = kmalloc(sizeof(*copy), GFP_KERNEL);
	fd = copy ? kgc_native_open(O_CLOEXEC) : -ENOMEM;
	if (fd < 0) {
		kgc_collector_destroy(gc);
		kfree(copy);
		return fd;
	}
	*copy = (struct copy){ .gc = gc, .fd = fd };
	mutex_lock(&device.lock);
	list_add(&copy->link, &copies);
	mutex_unlock(&device.lock);
	return put_user(fd, &arg->out_fd);
}

static struct kgc_collector *take_copy(int fd)
{
	struct kgc_collector *gc;
	struct copy *copy;

	list_for_each_entry(copy, &copies, link) {
		if (copy->fd == fd) {
			gc = copy->gc;
			list_del(&copy->link);
			kfree(copy);
			return gc;
		}
	}
	return NULL;
}

static int inherit_heap(int fd)
{
	struct kgc_collector *gc;
	int err;

	mutex_lock(&device.lock);
	gc = take_copy(fd);
	err = !gc ? -EINVAL : device.gc ? -EEXIST : kgc_fork_wake(gc);
	if (!err) {
		WRITE_ONCE(device.gc, gc);
		device.users++;
		descriptor_join(fd);
	} else if (gc) {
		kgc_collector_destroy(gc);
	}
	mutex_unlock(&device.lock);
	return err;
}

static long do_ioctl(void *arg)
{
	const struct call *call = arg;
	int err = check_joined(call->fd);

	if (!kgc_ioctl_is_known(call->request))
		return -ENOTTY;
	if (call->request == KGC_IOC_INIT && (!err || err == -ENODEV))
		return init_heap(call->fd, call->address);
	if (call->request == KGC_IOC_INHERIT && err != -EBADF)
		return kgc_ioctl_read_inherit(call->address) ?: inherit_heap(call->fd);
	if (call->request == KGC_IOC_FORK && !err)
		return fork_heap(call->address);
	return err ?: kgc_ioctl(kgc_members_first(&device.gc->members), call->request,
				call->address);
}

ON_PROGRAM_STACK long kgc_native_ioctl(int fd, unsigned long request, void *arg)
{
	/* This is how the header tests a descriptor. Other calls need only its number. */
	if (request == KGC_IOC_INIT && descriptor_is_lost(fd))
		return -EBADF;
	/* Every child of a fork makes that test, and most never need a task. */
	if (request == KGC_IOC_INIT && descriptor_state(fd) == DESCRIPTOR_INHERITED)
		return -EPERM;
	return enter(do_ioctl, &(struct call){ .fd = fd, .request = request, .address = arg });
}

static long map(const struct call *call)
{
	enum kgc_mapping which = call->offset ? KGC_MAPPING_TABLES : KGC_MAPPING_HEAP;
	u64 address = (u64)native_memory_base() + call->offset;
	struct kgc_ioc_init layout = {};
	int err;

	kgc_heap_describe(&device.gc->heap, &layout);
	if ((call->flags & MAP_TYPE) == MAP_PRIVATE || (call->flags & MAP_FIXED) ||
	    (call->offset && call->offset != layout.out_tables_offset) ||
	    call->length != (call->offset ? layout.out_tables_length : layout.out_heap_length))
		return -EINVAL;
	if ((call->prot & PROT_EXEC) || (call->offset && (call->prot & PROT_WRITE)))
		return -EACCES;
	err = kgc_heap_map(&device.gc->heap, which, address);
	if (err)
		return err;
	WRITE_ONCE(device.mappings[which].start, address);
	WRITE_ONCE(device.mappings[which].end, address + call->length);
	device.users++;
	return address;
}

static long do_mmap(void *arg)
{
	const struct call *call = arg;
	long result;

	mutex_lock(&device.lock);
	result = check_joined(call->fd) ?: map(call);
	mutex_unlock(&device.lock);
	return result;
}

ON_PROGRAM_STACK long kgc_native_mmap(size_t length, int prot, int flags, int fd, long offset)
{
	return enter(do_mmap, &(struct call){
		.fd = fd, .length = length, .prot = prot, .flags = flags, .offset = offset });
}

static bool overlaps(const struct mapping *mapping, u64 start, size_t length)
{
	return start < READ_ONCE(mapping->end) && start + length > READ_ONCE(mapping->start);
}

bool kgc_native_owns_range(void *address, size_t length)
{
	return overlaps(&device.mappings[0], (u64)address, length) ||
	       overlaps(&device.mappings[1], (u64)address, length);
}

/* The pages stay until the heap is freed, since they are the collector's view too. */
static int unmap(struct mapping *mapping, u64 start, size_t length)
{
	if (!overlaps(mapping, start, length))
		return 0;
	if (start > mapping->start || start + length < mapping->end)
		return -EINVAL;
	WRITE_ONCE(mapping->end, 0);
	stop();
	put_heap();
	return 0;
}

static long do_munmap(void *arg)
{
	const struct call *call = arg;
	int err = 0;

	mutex_lock(&device.lock);
	for (int i = 0; !err && i < NR_MAPPINGS; i++)
		err = unmap(&device.mappings[i], (u64)call->address, PAGE_ALIGN(call->length));
	mutex_unlock(&device.lock);
	return err;
}

ON_PROGRAM_STACK int kgc_native_munmap(void *address, size_t length)
{
	return enter(do_munmap, &(struct call){ .address = address, .length = length });
}

static long do_close(void *arg)
{
	const struct call *call = arg;
	enum descriptor_state state;
	struct kgc_collector *copy;

	mutex_lock(&device.lock);
	copy = take_copy(call->fd);
	if (copy)
		kgc_collector_destroy(copy);
	state = descriptor_close(call->fd);
	if (state == DESCRIPTOR_JOINED)
		put_heap();
	mutex_unlock(&device.lock);
	return state == DESCRIPTOR_OTHER ? -EBADF : 0;
}

ON_PROGRAM_STACK int kgc_native_close(int fd)
{
	/* Every child of a fork closes one of these, and most never need a task. */
	if (descriptor_state(fd) == DESCRIPTOR_INHERITED) {
		descriptor_close(fd);
		return 0;
	}
	return enter(do_close, &(struct call){ .fd = fd });
}

/* The parent's threads are not here to unlock anything, so its heap is abandoned. */
static void after_fork_in_child(void)
{
	device = (struct device){};
	descriptors_inherit();
	native_memory_forget();
	native_runners_reset();
	native_tasks_forget();
}

/* A child's handlers run in the order of their making, and the header's count on this one. */
static __attribute__((constructor(101))) void watch_process(void)
{
	native_runners_reset();
	WARN_ON(pthread_atfork(NULL, NULL, after_fork_in_child));
}
