/* SPDX-License-Identifier: MIT */
/*
 * What the header needs from the C library, whichever feature macros the program has set.
 */
#ifndef KGC_LIBC_H
#define KGC_LIBC_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The C library hides these behind feature macros. */
#define KGC__O_CLOEXEC	02000000
#define KGC__F_DUPFD_CLOEXEC	1030
#define KGC__RLIMIT_STACK	3
#define KGC__RLIMIT_AS	9
#define KGC__MADV_RANDOM	1
#define KGC__MADV_POPULATE_READ	22
#define KGC__MAP_SPARSE		0x4022		/* private, anonymous, unreserved */
#define KGC__MAP_RESERVE	0x104022	/* private, anonymous, unreserved, only here */
#define KGC__SA_ONCE	0x88000004	/* SA_RESETHAND, SA_ONSTACK and SA_SIGINFO */
#define KGC__SIG_BLOCK	0
#define KGC__SIG_SETMASK	2
#ifdef __x86_64__
#define KGC__SYS_WRITE	1
#define KGC__SYS_GETRLIMIT	97
#define KGC__SYS_GETTID	186
#else
#define KGC__SYS_WRITE	64
#define KGC__SYS_GETRLIMIT	163
#define KGC__SYS_GETTID	178
#endif
long kgc__syscall(long number, ...) __asm__("syscall");
int kgc__sigmask(int how, const void *set, void *previous) __asm__("pthread_sigmask");
int kgc__sigaction(int number, const void *action, void *previous) __asm__("sigaction");
int kgc__madvise(void *start, size_t length, int advice) __asm__("madvise");
int kgc__pthread_getattr(pthread_t thread, pthread_attr_t *attr) __asm__("pthread_getattr_np");
int kgc__attr_getstack(const pthread_attr_t *attr, void **start, size_t *size)
	__asm__("pthread_attr_getstack");

#ifdef __cplusplus
}
#endif

/* A sigset_t. */
struct kgc__signals {
	uint64_t bits[16];
};

/* The start of a siginfo_t for a fault. */
struct kgc__fault {
	int number;
	int error;
	int code;
	uint64_t address;
};

/* A struct sigaction. A null handler is the default. */
struct kgc__action {
	void (*handler)(int number, struct kgc__fault *fault, void *context);
	struct kgc__signals mask;
	unsigned int flags;
	void *restorer;
};

KGC__COLD bool kgc__is_default(int number)
{
	struct kgc__action action;

	return !kgc__sigaction(number, NULL, &action) && !action.handler;
}

/*
 * Comes before calls into the C library that take locks, which a signal handler must
 * not jump out of. Faults stay deliverable, since a blocked one kills the process.
 */
KGC__COLD void kgc__defer_signals(struct kgc__signals *previous)
{
	/* SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS. */
	const uint64_t faults = 1 << 4 | 1 << 5 | 1 << 7 | 1 << 8 | 1 << 11 | (uint64_t)1 << 31;
	struct kgc__signals others = { { ~(faults >> 1) } };

	kgc__sigmask(KGC__SIG_BLOCK, &others, previous);
}

KGC__COLD void kgc__restore_signals(const struct kgc__signals *previous)
{
	kgc__sigmask(KGC__SIG_SETMASK, previous, NULL);
}

/* The soft limit, or UINT64_MAX if there is none. */
KGC__COLD uint64_t kgc__rlimit(long resource)
{
	uint64_t limits[2] = { UINT64_MAX, UINT64_MAX };

	kgc__syscall(KGC__SYS_GETRLIMIT, resource, limits);
	return limits[0];
}

/* Sets where the calling thread's stack ends, and how far down it may grow. */
KGC__COLD int kgc__find_stack(uint64_t *end, uint64_t *bytes)
{
	pthread_attr_t attr;
	void *start = NULL;
	size_t size = 0;
	int err = kgc__pthread_getattr(pthread_self(), &attr);

	if (!err) {
		kgc__attr_getstack(&attr, &start, &size);
		pthread_attr_destroy(&attr);
		*end = kgc__address(start) + size;
		*bytes = size;
		return 0;
	}
	/* glibc needs /proc for the first thread, whose frames lie below the program's name. */
	*end = getauxval(AT_EXECFN);
	*bytes = kgc__rlimit(KGC__RLIMIT_STACK);
	return kgc__syscall(KGC__SYS_GETTID) == getpid() &&
	       *end - kgc__address(__builtin_frame_address(0)) < *bytes ? 0 : -err;
}

KGC__COLD bool kgc__under_valgrind(void)
{
	const char *preloaded = getenv("LD_PRELOAD");

	return preloaded && strstr(preloaded, "/vgpreload_core");
}

#endif /* KGC_LIBC_H */
