/* SPDX-License-Identifier: MIT */
/*
 * What happens around fork(). Each object that has connected has handlers of its own. The
 * first in the loader's order acts for all, and in the child the others join its heap later.
 */
#ifndef KGC_FORK_H
#define KGC_FORK_H

#include "device.h"

/* Under an address limit, a child keeps only this share of its parent's addresses unused. */
#define KGC__LIMITED_SHARE	16

/*
 * What the handlers pass on, which the lock keeps to one fork at a time
 * @start: The parent's heap, if this object is to look after its addresses in the child.
 * @bytes: Its length, or 0.
 * @copy: 0 if this object makes none. Otherwise its descriptor plus one, or a negative errno.
 * @shares: What it makes is a member of the same heap.
 * @roots: For that, the clones of the arrays of roots, or NULL.
 * @root_arrays: And the list that they are to be entered in.
 * @avoided_start: In a child without a copy, the addresses that its parent's heap had.
 * @avoided_bytes: Their length.
 */
struct kgc__forking {
	pthread_mutex_t lock;
	uint64_t start;
	uint64_t bytes;
	int copy;
	bool shares;
	void *roots;
	uint64_t *root_arrays;
	uint64_t avoided_start;
	uint64_t avoided_bytes;
};

#ifdef __cplusplus
extern "C" {
#endif
KGC__PER_OBJECT struct kgc__forking kgc__fork = {
	PTHREAD_MUTEX_INITIALIZER, 0, 0, 0, false, NULL, NULL, 0, 0
};

#ifdef __cplusplus
}
#endif

/* In share.h. The second is for the child, which has to hold @bequest before it attaches. */
KGC__COLD int kgc__bequeath_roots(void **bequest);
KGC__COLD int kgc__inherit_roots(void *bequest);

KGC__COLD bool kgc__acts_for_all(void)
{
	struct kgc__search search = { false, NULL, NULL, -1 };

	return !kgc__find_peer(&search) || search.link == &kgc__link;
}

/* Returns the descriptor plus one, or a negative errno. */
KGC__COLD int kgc__copy_heap(void)
{
	struct kgc_ioc_fork arg = KGC__ZERO;
	struct kgc__signals signals;
	void *roots = NULL;
	int err = kgc__fork.shares ? kgc__bequeath_roots(&roots) : 0;

	if (err)
		return err;
	kgc__fork.roots = roots;
	/* Each signal would make the kernel start over. */
	kgc__defer_signals(&signals);
	err = kgc__call(KGC_IOC_FORK, &arg, sizeof(arg));
	kgc__restore_signals(&signals);
	kgc_keep_alive(roots);
	if (!err && !kgc__link.host)
		arg.out_fd = kgc__avoid_stdio(arg.out_fd);
	return err ? err : arg.out_fd + (arg.out_fd >= 0);
}

KGC__COLD void kgc__before_fork(void)
{
	const uint32_t modes = (uint32_t)KGC_INIT_FORK_COPY | KGC_INIT_FORK_SHARE;
	struct kgc_ioc_init init = KGC__ZERO;
	int saved = errno;

	pthread_mutex_lock(&kgc__fork.lock);
	kgc__fork.bytes = 0;
	kgc__fork.copy = 0;
	init.size = sizeof(init);
	init.flags = KGC_INIT_JOIN;
	if (kgc__fd() >= 0 && !kgc__ioctl(kgc__known_fd(), KGC_IOC_INIT, &init) &&
	    (!(init.flags & modes) || kgc__acts_for_all())) {
		kgc__fork.start = init.out_heap_address;
		kgc__fork.bytes = init.out_heap_address ? init.out_heap_length : 0;
		kgc__fork.shares = init.flags & KGC_INIT_FORK_SHARE;
		if (init.flags & modes)
			kgc__fork.copy = kgc__copy_heap();
	}
	errno = saved;
}

KGC__COLD void kgc__after_fork_in_parent(void)
{
	int saved = errno;

	if (kgc__fork.copy > 0)
		kgc__host_close(kgc__link.host, kgc__fork.copy - 1);
	pthread_mutex_unlock(&kgc__fork.lock);
	errno = saved;
}

/* The handler has been reset, so returning repeats the access and kills the process. */
KGC__COLD void kgc__on_parents_object(int number, struct kgc__fault *fault, void *context)
{
	static const char message[] =
		"kgc: SIGSEGV: this process was forked, and has touched an object of its parent's.\n"
		"kgc: KGC_OPTIONS=fork=copy gives each child a copy of the heap.\n";

	(void)context;
	if (fault->code <= 0)
		raise(number);
	else if (fault->address - kgc__fork.avoided_start < kgc__fork.avoided_bytes)
		kgc__syscall(KGC__SYS_WRITE, (long)STDERR_FILENO, message, sizeof(message) - 1);
}

/* Keeps anything else from appearing where the child may still have pointers. */
KGC__COLD void kgc__avoid_parents_addresses(void)
{
	struct kgc__action action = KGC__ZERO;
	uint64_t bytes = kgc__fork.bytes;

	if (kgc__rlimit(KGC__RLIMIT_AS) != UINT64_MAX)
		bytes /= KGC__LIMITED_SHARE;
	if (mmap((void *)(uintptr_t)kgc__fork.start, bytes, PROT_NONE, KGC__MAP_RESERVE, -1, 0) ==
	    MAP_FAILED)
		return;
	kgc__fork.avoided_start = kgc__fork.start;
	kgc__fork.avoided_bytes = kgc__fork.bytes;
	action.handler = kgc__on_parents_object;
	action.flags = KGC__SA_ONCE;
	if (kgc__is_default(SIGSEGV))
		kgc__sigaction(SIGSEGV, &action, NULL);
}

/* Takes over @fd. */
KGC__COLD int kgc__inherit(const struct kgc__host *host, int fd)
{
	struct kgc_ioc_plain arg = { sizeof(arg), 0 };
	struct kgc_ioc_init init = KGC__ZERO;
	void *roots = kgc__fork.roots;
	int err = kgc__host_ioctl(host, fd, KGC_IOC_INHERIT, &arg);

	if (!err && kgc__fork.shares)
		err = kgc__map(host, fd, 0, 0, kgc__fork.bytes, PROT_READ | PROT_WRITE);
	if (err) {
		kgc__host_close(host, fd);
		return err;
	}
	init.size = sizeof(init);
	init.flags = KGC_INIT_JOIN;
	err = kgc__connect(host, fd, &init);
	err = err ? err : kgc_attach();
	err = err || !roots ? err : kgc__inherit_roots(roots);
	kgc_keep_alive(roots);
	/* A member that is only half there would keep what its parent's stacks held. */
	if (err && kgc__fork.shares) {
		munmap(kgc__pointer(kgc__fork.start), kgc__fork.bytes);
		kgc__forget_heap();
	}
	return err;
}

KGC__COLD void kgc__report_no_copy(int err)
{
	char line[160];
	int length = snprintf(line, sizeof(line),
			      "kgc: %s the heap: %s\n",
			      kgc__fork.shares ? "fork=share: this child has no part in" :
						 "fork=copy: this child has no copy of",
			      err == -EAGAIN && kgc__fork.shares ? "it has too many members" :
			      err == -ENOSPC && kgc__fork.shares ?
			      "its members have too many pins" :
			      err == -EDQUOT ?
			      "its user is at a limit in /sys/module/kgc/parameters" :
			      err == -EEXIST ? "the addresses are in use" : strerror(-err));

	kgc__syscall(KGC__SYS_WRITE, (long)STDERR_FILENO, line, (size_t)length);
}

KGC__COLD void kgc__after_fork_in_child(void)
{
	const struct kgc__host *host = kgc__link.host;
	int fd = kgc__known_fd(), err = kgc__fork.copy;
	int saved = errno;

	if (fd >= 0 && kgc__probe(host, fd) == -EPERM)
		kgc__host_close(host, fd);
	kgc__forget_heap();
	if (err > 0)
		err = kgc__inherit(host, err - 1);
	if (err)
		kgc__report_no_copy(err);
	if ((err || !kgc__fork.copy) && kgc__fork.bytes)
		kgc__avoid_parents_addresses();
	pthread_mutex_unlock(&kgc__fork.lock);
	errno = saved;
}

KGC__COLD int kgc__watch_forks(void)
{
	return -pthread_atfork(kgc__before_fork, kgc__after_fork_in_parent,
			       kgc__after_fork_in_child);
}

#endif /* KGC_FORK_H */
