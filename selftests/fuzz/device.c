// SPDX-License-Identifier: GPL-2.0
#include <sys/mman.h>

#include "fuzz.h"

static struct kgc_ioc_init layout;

static uint64_t map(int fd, uint64_t offset, uint64_t length, int prot)
{
	long address = kgc_native_mmap(length, prot, MAP_SHARED, fd, offset);

	REQUIRE(address > 0);
	return address;
}

int map_heap(int fd, const struct kgc_ioc_init *init)
{
	layout = *init;
	layout.out_heap_address = map(fd, 0, init->out_heap_length, PROT_READ | PROT_WRITE);
	layout.out_tables_address = map(fd, init->out_tables_offset, init->out_tables_length,
					PROT_READ);
	return 0;
}

int open_heap(struct kgc_ioc_init init)
{
	int err, fd = kgc_native_open(0);

	REQUIRE(fd >= 0);
	init.size = sizeof(init);
	err = kgc_native_ioctl(fd, KGC_IOC_INIT, &init) ?: map_heap(fd, &init);
	if (err)
		kgc_native_close(fd);
	return err ?: fd;
}

void end_heap(void)
{
	REQUIRE(!kgc_native_munmap((void *)layout.out_tables_address, layout.out_tables_length));
}

void close_heap(int fd)
{
	end_heap();
	REQUIRE(!kgc_native_munmap((void *)layout.out_heap_address, layout.out_heap_length));
	REQUIRE(!kgc_native_close(fd));
}
