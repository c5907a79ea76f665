/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * System calls that fail with a negative errno. They go round the C library, so
 * neither wrap/ nor a sanitizer intercepts them, they are no cancellation
 * points, and a signal handler may use them.
 */
#ifndef KGC_NATIVE_SYSCALL_H
#define KGC_NATIVE_SYSCALL_H

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "os/arch.h"

#define sys(...)	sys_padded(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define sys_padded(number, a, b, c, d, e, f, ...) \
	arch_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* Sleeps while @word holds @value, for at most @ns; KTIME_MAX is for ever. */
static inline long sys_futex_wait(u32 *word, u32 value, s64 ns)
{
	struct timespec timeout = { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };

	return sys(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, ns == KTIME_MAX ? NULL : &timeout);
}

static inline void sys_futex_wake(u32 *word, int count)
{
	sys(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

/* @signals has bit n - 1 for signal n. Returns the mask as it was. */
static inline u64 sys_sigmask(int how, u64 signals)
{
	u64 old = 0;

	sys(SYS_rt_sigprocmask, how, &signals, &old, sizeof(signals));
	return old;
}

/* process_vm_readv() or writev() on this process, whose main thread may be gone. */
static inline long sys_copy(long number, void *local, u64 remote, size_t bytes)
{
	struct iovec here = { local, bytes }, there = { (void *)remote, bytes };

	return sys(number, sys(SYS_gettid), &here, 1, &there, 1, 0);
}

static inline void *sys_map_anonymous(void *address, size_t bytes, int prot, int flags)
{
	return (void *)sys(SYS_mmap, address, bytes, prot,
			   flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static inline int sys_open(const char *path)
{
	return sys(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* Takes over a new descriptor, or an error, and keeps it from the standard streams' numbers. */
static inline int sys_avoid_stdio(int fd, bool close_on_exec)
{
	const int lowest = 3;
	int other;

	if (fd < 0 || fd >= lowest)
		return fd;
	other = sys(SYS_fcntl, fd, close_on_exec ? F_DUPFD_CLOEXEC : F_DUPFD, lowest);
	sys(SYS_close, fd);
	return other;
}

/* Reads the start of a file as a string, which is empty on failure. */
static inline bool sys_read_text(const char *path, char *text, size_t size)
{
	int fd = sys_open(path);
	long length = fd < 0 ? 0 : sys(SYS_read, fd, text, size - 1);

	if (fd >= 0)
		sys(SYS_close, fd);
	text[max(length, 0L)] = '\0';
	return length > 0;
}

#endif /* KGC_NATIVE_SYSCALL_H */
