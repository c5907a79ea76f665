/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * /dev/kgc as functions, for programs that link libkgc-native.a, and for api/. Each stands
 * for the system call of that name, and fails with a negative errno.
 */
#ifndef KGC_NATIVE_H
#define KGC_NATIVE_H

#include <stdbool.h>
#include <stddef.h>

/* Returns a real descriptor, which can be polled. */
int kgc_native_open(int flags);
int kgc_native_close(int fd);
long kgc_native_ioctl(int fd, unsigned long request, void *arg);

/* Returns the address. */
long kgc_native_mmap(size_t length, int prot, int flags, int fd, long offset);

/*
 * Ends the heap. Once its mappings and descriptors are all gone it is freed, and
 * another can be created; no call may be in progress then.
 */
int kgc_native_munmap(void *address, size_t length);

/* Whether these are the functions for a descriptor, or for a range of addresses. */
bool kgc_native_owns_fd(int fd);
bool kgc_native_owns_range(void *address, size_t length);

/* Set it while there is no heap. Any thread then asks it before each allocation or commit. */
extern bool (*kgc_native_fail_allocation)(void);

/*
 * The module's view of a punched page never faults, but under stress this
 * build's does. A program that corrupts heaps sets this: such pages read as zero.
 */
extern bool kgc_native_soft_holes;

#endif /* KGC_NATIVE_H */
