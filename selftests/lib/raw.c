// SPDX-License-Identifier: GPL-2.0
#include "raw.h"

/* A program that is linked with libkgc tests that host, and any other the device. */
static const struct kgc__host *tested_host(void)
{
	return kgc__process_host && is_native() ? kgc__process_host() : NULL;
}

int raw_ioctl(int fd, unsigned long request, void *arg)
{
	return -kgc__host_ioctl(tested_host(), fd, request, arg);
}

int open_device(void)
{
	const struct kgc__host *host = tested_host();
	int fd = host ? host->open_heap(O_CLOEXEC) : open("/dev/kgc", O_RDWR | O_CLOEXEC);

	CHECK(fd >= 0);
	return fd;
}

struct kgc_ioc_init describe_heap(int fd)
{
	struct kgc_ioc_init init = { .size = sizeof(init), .flags = KGC_INIT_JOIN };

	CHECK(!raw_ioctl(fd, KGC_IOC_INIT, &init));
	return init;
}

int open_heap(size_t max_bytes)
{
	int fd;

	make_heap(max_bytes);
	fd = open_device();
	describe_heap(fd);
	return fd;
}

struct kgc_thread_block *own_block(void)
{
	CHECK(!kgc_attach());
	return kgc__self;
}

void *inaccessible_page(void)
{
	void *page = mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(page != MAP_FAILED);
	return page;
}
