// SPDX-License-Identifier: GPL-2.0
/*
 * Sends the calls that concern /dev/kgc to native.h, and all others on their way.
 */
#include <sys/mman.h>

#include "native.h"
#include "preload/interpose.h"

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
	return kgc_native_owns_fd(fd) ? set_errno(kgc_native_close(fd)) : NEXT(close)(fd);
}

RESOLVE_EARLY(open)
RESOLVE_EARLY(close)
