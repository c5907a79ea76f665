/* SPDX-License-Identifier: MIT */
/*
 * The two hosts of a heap, and how the objects of a process come to use the same one.
 *
 * The module is reached by system calls on a descriptor of /dev/kgc. libkgc offers the same
 * calls as functions, on descriptors of its own. Here a null host stands for the module.
 */
#ifndef KGC_HOST_H
#define KGC_HOST_H

#include <sys/auxv.h>

#include "../linux/kgc.h"
#include "libc.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * What libkgc.so.0 offers to the header. It may only grow. Those that stand for a
 * system call fail with a negative errno.
 */
struct kgc__host {
	size_t size;
	/* Comes before a heap is created. Returns 0, or a negative errno after a message. */
	int (*prepare)(int signal_number);
	bool (*has_heap)(void);
	/* Unblocks the collector's signal in the calling thread. */
	void (*admit_signal)(void);
	int (*open_heap)(int flags);
	int (*close_heap)(int fd);
	long (*call)(int fd, unsigned long request, void *arg);
	long (*map)(size_t length, int prot, int flags, int fd, long offset);
};

#define KGC__IF_LINKED	__attribute__((weak, visibility("default")))

/* Null unless libkgc is linked in. */
KGC__IF_LINKED const struct kgc__host *kgc__process_host(void);

/*
 * The linker merges kgc__dev, kgc__self and kgc__unattached across objects that were built with
 * different versions of this header. So a change to their layout, or to what they point at, has
 * to rename them all. A thread block may grow, if no new member of kgc__unattached is touched.
 */
struct kgc__device {
	int fd_plus_one;	/* 0 until connected */
	int watches_fork;
	int reported;		/* the heap's failure has been printed */
	int logs;		/* the heap has a log to print */
	int printing;		/* 0, or which thread is printing it */
	void *layouts;		/* see kgc__layout_of() */
};

/*
 * More of the same, which the first release did not have. Other objects read both
 * structs, so a change to either also needs another KGC__NOTE_TYPE.
 */
struct kgc__link {
	const struct kgc__host *host;	/* set before the descriptor is */
	int signal_number;		/* see kgc_use_signal() */
	int has_handlers;		/* for fork() and exit() */
	int exiting;
	int unloading;
};

__attribute__((used)) KGC__PER_OBJECT struct kgc__device kgc__dev;
__attribute__((used)) KGC__PER_OBJECT struct kgc__link kgc__link;

/* The start of a struct dl_phdr_info. */
struct kgc__object {
	uint64_t base;
	const char *name;
	const Elf64_Phdr *segments;
	uint16_t nr_segments;
};

int kgc__each_object(int (*visit)(struct kgc__object *object, size_t size, void *arg), void *arg)
	__asm__("dl_iterate_phdr");

#ifdef __cplusplus
}
#endif

/* Returns 0 or a negative errno, and leaves errno alone: a load must not change it. */
KGC__SLOW int kgc__host_ioctl(const struct kgc__host *host, int fd, unsigned long request,
			      void *arg)
{
	int saved = errno;
	int err;

#ifdef __aarch64__
	/* These survive calls and may hold pointers; this puts them on the stack. */
	__asm__ __volatile__("" : : : "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15");
#endif
	if (host)
		err = (int)host->call(fd, request, arg);
	else
		err = ioctl(fd, request, arg) ? -errno : 0;
	errno = saved;
	return err;
}

KGC__COLD int kgc__host_mmap(const struct kgc__host *host, int fd, uint64_t offset,
			     uint64_t length, int prot)
{
	long address;

	if (!host)
		return mmap(NULL, length, prot, MAP_SHARED, fd, (off_t)offset) == MAP_FAILED ?
		       -errno : 0;
	address = host->map(length, prot, MAP_SHARED, fd, (long)offset);
	return address < 0 ? (int)address : 0;
}

KGC__COLD void kgc__host_close(const struct kgc__host *host, int fd)
{
	if (host)
		host->close_heap(fd);
	else
		close(fd);
}

/*
 * Returns 0 if @fd leads to this process's heap, and -EPERM if to another's. The program may
 * have closed it and opened a file of its own, to which the request means nothing.
 */
KGC__COLD int kgc__probe(const struct kgc__host *host, int fd)
{
	struct kgc_ioc_init init = KGC__ZERO;
	int err;

	init.size = sizeof(init);
	init.flags = KGC_INIT_JOIN;
	err = kgc__host_ioctl(host, fd, KGC_IOC_INIT, &init);
	return !err && !init.out_heap_length ? -ENOTTY : err;
}

/*
 * No symbol is sure to be seen across objects, given version scripts and RTLD_LOCAL. So each
 * has an ELF note that leads to its variables, by their distances from the note's own members.
 */
#define KGC__NOTE_TYPE	1

struct kgc__note {
	Elf64_Nhdr head;
	char name[4];
	int32_t to_dev;
	int32_t to_link;
};

/* A look for an object that is connected to the heap. */
struct kgc__search {
	bool borrows;			/* only one with a descriptor of the module will do */
	const struct kgc__host *host;	/* that of the object which was found */
	const struct kgc__link *link;	/* that object's */
	int fd;				/* if it borrows, a copy of that object's descriptor */
};

KGC__COLD bool kgc__try_peer(const struct kgc__note *note, struct kgc__search *search)
{
	struct kgc__device *dev = (struct kgc__device *)(uintptr_t)
				  (kgc__address(&note->to_dev) + (uint64_t)(int64_t)note->to_dev);
	struct kgc__link *link = (struct kgc__link *)(uintptr_t)
				 (kgc__address(&note->to_link) + (uint64_t)(int64_t)note->to_link);
	/* Litmus: device_descriptor. */
	int fd = __atomic_load_n(&dev->fd_plus_one, __ATOMIC_ACQUIRE) - 1;

	if (fd < 0)
		return false;
	search->host = KGC__READ(link->host);
	search->link = link;
	if (!search->borrows)
		return true;
	if (!search->host && !kgc__probe(NULL, fd))
		search->fd = fcntl(fd, KGC__F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return search->fd >= 0;
}

KGC__COLD bool kgc__search_notes(uint64_t at, uint64_t end, uint64_t align,
				 struct kgc__search *search)
{
	while (at + sizeof(struct kgc__note) <= end) {
		const struct kgc__note *note = (const struct kgc__note *)(uintptr_t)at;

		if (note->head.n_namesz == sizeof(note->name) && !memcmp(note->name, "kgc", 4) &&
		    note->head.n_type == KGC__NOTE_TYPE)
			return kgc__try_peer(note, search);
		at = (at + sizeof(note->head) + note->head.n_namesz + align - 1) & ~(align - 1);
		at = (at + note->head.n_descsz + align - 1) & ~(align - 1);
	}
	return false;
}

KGC__COLD int kgc__search_object(struct kgc__object *object, size_t size, void *search)
{
	uint16_t i;

	(void)size;
	for (i = 0; i < object->nr_segments; i++) {
		const Elf64_Phdr *segment = &object->segments[i];
		uint64_t start = object->base + segment->p_vaddr;

		if (segment->p_type == PT_NOTE &&
		    kgc__search_notes(start, start + segment->p_memsz,
				      segment->p_align == 8 ? 8 : 4, (struct kgc__search *)search))
			return 1;
	}
	return 0;
}

/* Every object that can connect has this function, and with it the note. */
KGC__COLD bool kgc__find_peer(struct kgc__search *search)
{
	__asm__ __volatile__(".pushsection .note.kgc, \"a\", %%note\n\t.balign 4\n\t"
			     ".long 4, 8, %c0\n\t.asciz \"kgc\"\n\t"
			     ".long kgc__dev - .\n\t.long kgc__link - .\n\t.popsection"
			     : : "i"(KGC__NOTE_TYPE));
	return kgc__each_object(kgc__search_object, search);
}

/* Returns whether the process is known to have a heap, and sets *@host to that heap's. */
KGC__COLD bool kgc__find_host(const struct kgc__host **host)
{
	struct kgc__search search = { false, NULL, NULL, -1 };
	bool found = kgc__process_host && kgc__process_host()->has_heap();

	if (found)
		search.host = kgc__process_host();
	else
		found = kgc__find_peer(&search);
	*host = search.host;
	return found;
}

/* Programs that were started without a standard stream put their own in its place later. */
KGC__COLD int kgc__avoid_stdio(int fd)
{
	int other;

	if (fd > STDERR_FILENO)
		return fd;
	other = fcntl(fd, KGC__F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (other < 0)
		other = -errno;
	close(fd);
	return other;
}

/* Returns a new descriptor, or a negative errno. */
KGC__COLD int kgc__host_open(const struct kgc__host *host)
{
	struct kgc__search search = { true, NULL, NULL, -1 };
	int fd, err;

	if (host)
		return host->open_heap(KGC__O_CLOEXEC);
	fd = open("/dev/kgc", O_RDWR | KGC__O_CLOEXEC);
	if (fd >= 0)
		return kgc__avoid_stdio(fd);
	/* After chroot() or setuid(), only an object that came earlier has a way in. */
	err = -errno;
	return kgc__find_peer(&search) ? search.fd : err;
}

#endif /* KGC_HOST_H */
