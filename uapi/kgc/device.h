/* SPDX-License-Identifier: MIT */
/*
 * An object's connection to the heap, and the calls that a thread makes over it.
 */
#ifndef KGC_DEVICE_H
#define KGC_DEVICE_H

#include "host.h"
#include "self.h"

/**
 * DOC: KGC_PREEMPTIVE
 *
 * Define this before including <kgc.h> if signal handlers switch contexts or redirect the
 * interrupted code, and resume it later by some other way than returning. The collector
 * then never takes an interrupted helper for an abandoned one. After a jump out of a
 * handler, such a program calls kgc_poll().
 */

/* ThreadSanitizer's atomics may sleep in a system call. */
#if defined(KGC_PREEMPTIVE) || defined(KGC__TSAN)
#define KGC__BUSY	KGC_BUSY
#else
#define KGC__BUSY	KGC_BUSY_ABANDONABLE
#endif

KGC__FAST bool kgc__armed(struct kgc_thread_block *self)
{
	return !KGC__READ(self->load_limit);
}

/*
 * Brackets a barrier. No fence is needed on entry: the kernel arms the thread
 * and interrupts it before it reads the flag; see kgc_thread_is_quiet().
 */
KGC__FAST struct kgc_thread_block *kgc__begin(void)
{
	struct kgc_thread_block *self = kgc__self;

	KGC__WRITE(self->busy, KGC__BUSY);
	/* Litmus: fence_on_cpu, fence_off_cpu. */
	KGC__BARRIER();
	return self;
}

KGC__FAST void kgc__end(struct kgc_thread_block *self)
{
	/* Pairs with the acquire in kgc_thread_is_quiet(). Litmus: busy_end. */
	__atomic_store_n(&self->busy, 0, __ATOMIC_RELEASE);
}

/* -1 until connected. The program may have closed it since. */
KGC__FAST int kgc__known_fd(void)
{
	/* Litmus: device_descriptor. */
	return __atomic_load_n(&kgc__dev.fd_plus_one, __ATOMIC_ACQUIRE) - 1;
}

KGC__FAST int kgc__ioctl(int fd, unsigned long request, void *arg)
{
	return kgc__host_ioctl(KGC__READ(kgc__link.host), fd, request, arg);
}

/* Replaces the descriptor @lost. The heap itself lives on, through its mappings. */
KGC__COLD void kgc__reconnect(int lost)
{
	const struct kgc__host *host = KGC__READ(kgc__link.host);
	int known = lost + 1;
	struct kgc__signals signals;
	int saved = errno;
	int fd;

	kgc__defer_signals(&signals);
	fd = kgc__host_open(host);
	if (fd >= 0 && !kgc__probe(host, fd))
		/* Litmus: device_descriptor. */
		__atomic_compare_exchange_n(&kgc__dev.fd_plus_one, &known, fd + 1, false,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	if (fd >= 0 && fd != kgc__known_fd())
		kgc__host_close(host, fd);
	kgc__restore_signals(&signals);
	errno = saved;
}

/* The descriptor, opened again if the program has closed it, as daemons close all. */
KGC__COLD int kgc__fd(void)
{
	int fd = kgc__known_fd();

	if (fd >= 0 && kgc__probe(KGC__READ(kgc__link.host), fd))
		kgc__reconnect(fd);
	return kgc__known_fd();
}

/* An ioctl on the heap. An error that a sound descriptor seldom gives puts that in doubt. */
KGC__FAST int kgc__request(unsigned long request, void *arg)
{
	int fd = kgc__known_fd();
	int err = kgc__ioctl(fd, request, arg);

	if (KGC__LIKELY(!err) || err == -EAGAIN || err == -ENOENT || err == -ENOMEM ||
	    err == -EUCLEAN)
		return err;
	/* The new descriptor may have the number of the old. */
	if (kgc__fd() != fd || err == -EBADF || err == -ENODEV)
		err = kgc__ioctl(kgc__known_fd(), request, arg);
	return err;
}

/* One thread prints at a time. One that was jumped out of its turn gets it again. */
KGC__COLD bool kgc__take_turn_to_print(void)
{
	int own = (int)(uint32_t)kgc__address(kgc__self) | 2;
	int holder = 0;

	return __atomic_compare_exchange_n(&kgc__dev.printing, &holder, own, false,
					   __ATOMIC_RELAXED, __ATOMIC_RELAXED) || holder == own;
}

/*
 * Prints the cycles that have ended. The kernel cannot, since standard error may
 * block. Avoids stdio, whose locks the caller of a load may be waiting on, and write(),
 * which would make every helper a cancellation point.
 */
KGC__COLD void kgc__print_log(void)
{
	struct kgc_ioc_log arg = KGC__ZERO;
	char line[KGC_LOG_BYTES + 8];
	int saved = errno;
	int err;

	if (kgc__known_fd() < 0 || !kgc__take_turn_to_print())
		return;
	arg.size = sizeof(arg);
	while (!(err = kgc__ioctl(kgc__known_fd(), KGC_IOC_NEXT_LOG, &arg))) {
		size_t length = (size_t)snprintf(line, sizeof(line), "kgc: %s\n", arg.out_line);

		while (kgc__syscall(KGC__SYS_WRITE, (long)STDERR_FILENO, line, length) < 0 &&
		       errno == EINTR)
			;
	}
	KGC__WRITE(kgc__dev.logs, err == -ENOENT);
	KGC__WRITE(kgc__dev.printing, 0);
	errno = saved;
}

KGC__COLD void kgc__report_failure(void)
{
	struct kgc_ioc_error arg = KGC__ZERO;

	arg.size = sizeof(arg);
	if (KGC__READ(kgc__dev.reported) || kgc__request(KGC_IOC_ERROR, &arg))
		return;
	fprintf(stderr, "kgc: the heap has failed: %s\n", arg.out_message);
	/* Only now, or another thread could abort before anything is printed. */
	KGC__WRITE(kgc__dev.reported, 1);
}

/* For helpers that have no way to return an error. */
KGC__FATAL void kgc__die(const char *doing, int err)
{
	if (err == -ENODEV)
		fprintf(stderr, "kgc: %s: this process has no heap; call kgc_init()\n", doing);
	else if (err == -EBADF || err == -ENOTTY)
		fprintf(stderr, "kgc: %s: its descriptor was closed, and %s\n", doing,
			"/dev/kgc cannot be opened again");
	else if (err != -EUCLEAN)
		fprintf(stderr, "kgc: %s: %s\n", doing, strerror(-err));
	abort();
}

KGC__COLD void kgc__forget_heap(void)
{
	kgc__dev.fd_plus_one = 0;
	kgc__dev.reported = 0;
	kgc__dev.logs = 0;
	kgc__dev.printing = 0;
	kgc__dev.layouts = NULL;
	kgc__link.host = NULL;
	kgc__self = &kgc__unattached;
}

/* In fork.h, which needs all of this file. */
KGC__COLD int kgc__watch_forks(void);

KGC__COLD void kgc__at_exit(void)
{
	KGC__WRITE(kgc__link.exiting, 1);
	if (KGC__READ(kgc__dev.logs))
		kgc__print_log();
}

#if defined(__PIC__) && !defined(__PIE__)
/*
 * exit() runs an object's atexit() handlers before its destructors, and dlclose() after those
 * that have no priority. Only the latter disconnects: at exit, threads may still be at work.
 */
static __attribute__((destructor, cold)) void kgc__note_unloading(void)
{
	kgc__link.unloading = kgc__link.has_handlers && !KGC__READ(kgc__link.exiting);
}

static __attribute__((destructor(101), cold)) void kgc__disconnect(void)
{
	int fd = kgc__known_fd();

	if (!kgc__link.unloading || fd < 0)
		return;
	kgc__link.unloading = 0;
	/* Should this be an exit after all, the next call finds the descriptor closed. */
	if (!kgc__probe(kgc__link.host, fd))
		kgc__host_close(kgc__link.host, fd);
}
#endif

KGC__COLD int kgc__add_handlers(void)
{
	if (__atomic_exchange_n(&kgc__link.has_handlers, 1, __ATOMIC_RELAXED))
		return 0;
	KGC__WRITE(kgc__dev.watches_fork, 1);
	if (atexit(kgc__at_exit))
		return -ENOMEM;
	return kgc__watch_forks();
}

/* Another thread may map it first; the next KGC_IOC_INIT then has the address. */
KGC__COLD int kgc__map(const struct kgc__host *host, int fd, uint64_t address, uint64_t offset,
		       uint64_t length, int prot)
{
	int err = address ? 0 : kgc__host_mmap(host, fd, offset, length, prot);

	return err == -EBUSY ? 0 : err;
}

/* Lets core dumps take the parts in use. Any advice that changes a flag would do. */
KGC__COLD void kgc__split_mappings(int fd, struct kgc_ioc_init *init)
{
	struct kgc_ioc_segments arg = KGC__ZERO;
	uint64_t start;
	uint32_t i;

	arg.size = sizeof(arg);
	if (kgc__host_ioctl(NULL, fd, KGC_IOC_INIT, init) ||
	    kgc__host_ioctl(NULL, fd, KGC_IOC_SEGMENTS, &arg))
		return;
	start = init->out_heap_address;
	for (i = 0; i < arg.out_count; i++) {
		kgc__madvise((void *)(uintptr_t)start, arg.out_ends[i] - start, KGC__MADV_RANDOM);
		start = arg.out_ends[i];
		if (start == init->out_heap_address + init->out_heap_length)
			start = init->out_tables_address;
	}
	/* Or the collector would take what is left on the stack for pointers. */
	memset(&arg, 0, sizeof(arg));
	kgc_keep_alive(&arg);
}

KGC__COLD int kgc__open_heap(const struct kgc__host *host, int fd, struct kgc_ioc_init *init)
{
	int err = kgc__host_ioctl(host, fd, KGC_IOC_INIT, init);

	if (!err)
		err = kgc__map(host, fd, init->out_heap_address, 0, init->out_heap_length,
			       PROT_READ | PROT_WRITE);
	if (!err)
		err = kgc__map(host, fd, init->out_tables_address, init->out_tables_offset,
			       init->out_tables_length, PROT_READ);
	if (!err && !host && !init->out_tables_address) {
		kgc__split_mappings(fd, init);
		/* It was committed before there was a mapping. Faults make up for a failure. */
		kgc__madvise((void *)(uintptr_t)init->out_heap_address, init->min_bytes,
			     KGC__MADV_POPULATE_READ);
	}
	return err ? err : kgc__add_handlers();
}

/* Takes over @fd, which is a new descriptor of @host. */
KGC__COLD int kgc__connect(const struct kgc__host *host, int fd, struct kgc_ioc_init *init)
{
	int err = kgc__open_heap(host, fd, init);
	int known = 0;

	if (!err)
		KGC__WRITE(kgc__link.host, host);
	/* Litmus: device_descriptor. */
	if (err || !__atomic_compare_exchange_n(&kgc__dev.fd_plus_one, &known, fd + 1, false,
						__ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
		/* It may have taken the place of one that the program closed. */
		if (known != fd + 1)
			kgc__host_close(host, fd);
		return err;
	}
	/* This also finds out whether there is a log. */
	kgc__print_log();
	return 0;
}

/* Finds the heap that another shared object created. */
KGC__COLD int kgc__join(void)
{
	struct kgc_ioc_init init = KGC__ZERO;
	const struct kgc__host *host;
	bool exists = kgc__find_host(&host);
	int fd = kgc__host_open(host);
	int err = fd;

	init.size = sizeof(init);
	init.flags = KGC_INIT_JOIN;
	if (fd >= 0)
		err = kgc__connect(host, fd, &init);
	else if (exists && (fd == -ENOENT || fd == -EACCES))
		return -EBADF;
	return err == -ENOENT || (err == -EACCES && kgc__process_host) ? -ENODEV : err;
}

KGC__COLD int kgc__attach_thread(void)
{
	struct kgc_ioc_attach arg = KGC__ZERO;
	int err = kgc__known_fd() < 0 ? kgc__join() : 0;
	uint64_t end = 0, bytes = 0;

	if (!err)
		err = kgc__find_stack(&end, &bytes);
	if (err)
		return err;

	arg.size = sizeof(arg);
	arg.stack_end = end;
	/* An unlimited stack reports all of the space below it. */
	arg.stack_start = end - (bytes < KGC_MAX_STACK_BYTES ? bytes : KGC_MAX_STACK_BYTES);
	err = kgc__request(KGC_IOC_ATTACH, &arg);
	if (!err)
		kgc__self = (struct kgc_thread_block *)(uintptr_t)arg.out_block;
	return err;
}

KGC__COLD int kgc__attach_slow(void)
{
	struct kgc__signals signals;
	int saved = errno;
	int err;

	kgc__defer_signals(&signals);
	err = kgc__attach_thread();
	kgc__restore_signals(&signals);
	if (!err && KGC__READ(kgc__link.host))
		KGC__READ(kgc__link.host)->admit_signal();
	errno = saved;
	return err;
}

/**
 * kgc_attach() - make the collector aware of this thread now
 *
 * Every helper does this on first use. Call it when a thread receives a pinned
 * object and the sender is to unpin it before the thread calls another helper.
 *
 * Return: 0, -ENODEV if the process has no heap, or -EAGAIN past
 * %KGC_MAX_THREADS.
 */
static inline int kgc_attach(void)
{
	return KGC__LIKELY(kgc__self != &kgc__unattached) ? 0 : kgc__attach_slow();
}

/* Undoes what a helper left behind if a signal handler jumped out of it. Model: abandon. */
KGC__FAST void kgc__forget_abandoned(struct kgc_thread_block *self)
{
	kgc__end(self);
	KGC__WRITE(self->handed, 0);
	KGC__WRITE(self->restarting, 0);
}

/* Every struct begins with its size. The thread must not be busy. */
KGC__SLOW int kgc__call(unsigned long request, void *arg, uint32_t size)
{
	int err = kgc_attach();

	memcpy(arg, &size, sizeof(size));
	/* A handler that only reads the counters leaves the helper beneath it alone. */
	if (!err && request != KGC_IOC_STATS)
		kgc__forget_abandoned(kgc__self);
	if (!err)
		err = kgc__request(request, arg);
	if (KGC__UNLIKELY(KGC__READ(kgc__dev.logs)))
		kgc__print_log();
	if (err == -EUCLEAN)
		kgc__report_failure();
	return err;
}

static inline int kgc__call_plain(unsigned long request, uint32_t flags)
{
	struct kgc_ioc_plain arg = { 0, flags };

	return kgc__call(request, &arg, sizeof(arg));
}

static inline int kgc__call_object(unsigned long request, const void *object)
{
	struct kgc_ioc_object arg = { 0, 0, kgc__address(object) };
	int err = kgc__call(request, &arg, sizeof(arg));

	kgc_keep_alive(object);
	return err;
}

KGC__SLOW void kgc__sync(uint32_t flags)
{
	int err;

	/* The kernel may be short of memory to take the log in; that passes. */
	do {
		err = kgc__call_plain(KGC_IOC_SYNC, flags);
	} while (err == -ENOMEM && kgc__self != &kgc__unattached);
	if (err)
		kgc__die("cannot use the heap", err);
}

/* Begins a barrier in a thread that is up to date. */
KGC__FAST struct kgc_thread_block *kgc__begin_synced(void)
{
	struct kgc_thread_block *self;

	for (self = kgc__begin(); kgc__armed(self); self = kgc__begin()) {
		kgc__end(self);
		kgc__sync(0);
	}
	return self;
}

/* Takes the object that an ioctl left in the block. */
static inline void *kgc__take_handed(void)
{
	struct kgc_thread_block *self = kgc__self;
	void *object = kgc__pointer(KGC__READ(self->handed));

	/* Model: snapshot. */
	KGC__BARRIER();
	KGC__WRITE(self->handed, 0);
	return object;
}

/**
 * kgc_poll() - answer the collector from a loop that calls no other helper
 *
 * Never required, since the kernel answers for a thread that does not. It saves
 * the collector from having to take the thread's CPU for a moment. After a jump out
 * of a signal handler, it tells the collector at once that no helper is under way.
 */
KGC__FAST void kgc_poll(void)
{
	struct kgc_thread_block *self = kgc__self;

	if (KGC__UNLIKELY(kgc__armed(self) || KGC__READ(self->busy)))
		kgc__sync(0);
}

#include "fork.h"

#endif /* KGC_DEVICE_H */
