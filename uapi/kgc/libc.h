/* SPDX-License-Identifier: MIT */
/*
 * What the header needs from the C library, whichever feature macros the program has set.
 */
#ifndef KGC_LIBC_H
#define KGC_LIBC_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The C library hides these behind feature macros. */
#define KGC__O_CLOEXEC	02000000
#define KGC__MADV_RANDOM	1
#define KGC__MADV_POPULATE_READ	22
#define KGC__SIG_BLOCK	0
#define KGC__SIG_SETMASK	2
#ifdef __x86_64__
#define KGC__SYS_WRITE	1
#else
#define KGC__SYS_WRITE	64
#endif
long kgc__syscall(long number, ...) __asm__("syscall");
int kgc__sigmask(int how, const void *set, void *previous) __asm__("pthread_sigmask");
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

#endif /* KGC_LIBC_H */
