// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Sends the calls that concern /dev/kgc to native.h, and all others on their way.
 * Only the library that tools/kgc-native preloads has this file.
 */
#include <sys/mman.h>

#include "dev/descriptor.h"
#include "native.h"
#include "os/signal.h"
#include "wrap/interpose.h"

static bool is_device(const char *path)
{
	return path && !strcmp(path, "/dev/kgc");
}

#define OPEN(name)								\
INTERPOSE(int, name, const char *path, int flags, int mode)			\
{										\
	return is_device(path) ? set_errno(kgc_native_open(flags)) :		\
				 NEXT(name)(path, flags, mode);			\
}

#define OPENAT(name)								\
INTERPOSE(int, name, int directory, const char *path, int flags, int mode)	\
{										\
	return is_device(path) ? set_errno(kgc_native_open(flags)) :		\
				 NEXT(name)(directory, path, flags, mode);	\
}

#define MMAP(name)								\
INTERPOSE(long, name, void *address, size_t length, int prot, int flags, int fd, long offset) \
{										\
	if (!(flags & MAP_ANONYMOUS) && kgc_native_owns_fd(fd))			\
		return set_errno(kgc_native_mmap(length, prot, flags, fd, offset)); \
	return NEXT(name)(address, length, prot, flags, fd, offset);		\
}

OPEN(open)
OPEN(open64)
OPEN(__open_2)
OPEN(__open64_2)
OPENAT(openat)
OPENAT(openat64)
MMAP(mmap)
MMAP(mmap64)

INTERPOSE(int, munmap, void *address, size_t length)
{
	if (kgc_native_owns_range(address, length))
		return set_errno(kgc_native_munmap(address, length));
	return NEXT(munmap)(address, length);
}

INTERPOSE(int, ioctl, int fd, unsigned long request, void *arg)
{
	if (kgc_native_owns_fd(fd))
		return set_errno(kgc_native_ioctl(fd, request, arg));
	return NEXT(ioctl)(fd, request, arg);
}

INTERPOSE(int, close, int fd)
{
	/* A number that was once the heap's may be that of another file by now. */
	if (kgc_native_owns_fd(fd) && descriptor_is_lost(fd))
		kgc_native_close(fd);
	return kgc_native_owns_fd(fd) ? set_errno(kgc_native_close(fd)) : NEXT(close)(fd);
}

RESOLVE_EARLY(open)
RESOLVE_EARLY(close)

/* A sanitizer would put its own handler in front of one that was installed before the heap. */
static __attribute__((constructor)) void wrap_handlers_early(void)
{
	native_wrap_handlers();
}
