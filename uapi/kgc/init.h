/* SPDX-License-Identifier: MIT */
/*
 * Creating the heap, and saying what to do when that fails.
 */
#ifndef KGC_INIT_H
#define KGC_INIT_H

#include <signal.h>

#include "device.h"
#include "options.h"

/**
 * enum kgc_fork_mode - what becomes of the heap in a forked child
 * @KGC_FORK_NONE: The child has none until it calls kgc_init().
 * @KGC_FORK_COPY: It has its own, with every object at the same address.
 * @KGC_FORK_SHARE: It is a member of the same heap. This takes the module, and has to be
 *	asked for by the call that creates the heap.
 */
enum kgc_fork_mode {
	KGC_FORK_NONE,
	KGC_FORK_COPY,
	KGC_FORK_SHARE,
};

/**
 * struct kgc_config - how to set up the heap; zero means the default everywhere
 * @max_bytes: The most memory that objects may occupy, from 4 MiB to 256 GiB.
 *	By default it follows the cgroup's limit and the machine's memory.
 * @soft_limit: See kgc_set_soft_limit().
 * @min_bytes: Memory to take at once and to keep, in huge pages where there are
 *	some. Where it is of no use, as for large objects, other memory comes on top
 *	of it, even past @max_bytes.
 * @workers: The most collector threads. By default, one for each usable CPU.
 * @tagging: Which words in a %KGC_VALUE are references; see KGC_LOW_TAGS() and
 *	KGC_HIGH_TAGS().
 * @no_idle_trim: Do not collect and return memory merely because the program has
 *	gone quiet. For one that would rather stay ready, or calls kgc_trim() itself.
 * @fork: &enum kgc_fork_mode
 */
struct kgc_config {
	size_t max_bytes;
	size_t soft_limit;
	size_t min_bytes;
	unsigned int workers;
	struct kgc_tagging tagging;
	bool no_idle_trim;
	unsigned char fork;
};

#ifdef __cplusplus
extern "C" {
#endif
/* NULL unless AddressSanitizer is linked in. */
__attribute__((weak)) void *kgc__asan_fake_stack(void)
	__asm__("__asan_get_current_fake_stack");
#ifdef __cplusplus
}
#endif

KGC__COLD int kgc__refuse(int err, const char *advice)
{
	fprintf(stderr, "kgc: %s\n", advice);
	return err;
}

KGC__COLD int kgc__explain_open(int err)
{
	const char *other_way = kgc__process_host ? "" : ", or link with -lkgc";

	if (err == -ENOENT || err == -ENODEV || err == -ENXIO)
		fprintf(stderr, "kgc: no /dev/kgc: load the module with \"modprobe kgc\"%s\n",
			other_way);
	else if (err == -EACCES || err == -EPERM)
		fprintf(stderr, "kgc: no permission for /dev/kgc: join the group that owns it%s\n",
			other_way);
	else
		fprintf(stderr, "kgc: cannot open a descriptor for the heap: %s\n", strerror(-err));
	return err;
}

/* For a heap that was created, and then could not be mapped. */
KGC__COLD int kgc__explain_mapping(int err, const struct kgc_ioc_init *init)
{
	const char *why = strerror(-err);

	if (kgc__under_valgrind())
		why = "valgrind does not let the module place a mapping; use a sanitizer";
	else if (err == -EAGAIN)
		why = "after mlockall() they count against ulimit -l, though few are used";
	else if (err == -ENOMEM && kgc__rlimit(KGC__RLIMIT_AS) != UINT64_MAX)
		why = "raise ulimit -v, or lower max_bytes";
	else if (err == -ENOMEM)
		why = "there is no such gap; lower max_bytes";
	fprintf(stderr, "kgc: cannot map %llu MiB of addresses for the heap: %s\n",
		(unsigned long long)(init->out_heap_length + init->out_tables_length) >> 20, why);
	return err;
}

KGC__COLD int kgc__explain_init(int err, const struct kgc_ioc_init *init)
{
	uint64_t max_bytes = init->flags & KGC_INIT_MAX_PERCENT ? 0 : init->max_bytes;

	if (init->out_heap_length)
		return kgc__explain_mapping(err, init);
	if (err == -EINVAL && max_bytes &&
	    (max_bytes < KGC_MIN_HEAP_BYTES || max_bytes > KGC_MAX_HEAP_BYTES))
		return kgc__refuse(err, "max_bytes must be from 4 MiB to 256 GiB");
	if (err == -EINVAL && init->min_bytes > (max_bytes ? max_bytes : KGC_MAX_HEAP_BYTES))
		return kgc__refuse(err, "min_bytes must not be above max_bytes, or 256 GiB");
	if (err == -EINVAL)
		return kgc__refuse(err, "the config's workers or tagging is not valid");
	if (err == -EEXIST)
		return kgc__refuse(err, "the process already has a heap with another tagging");
	if (err == -EALREADY)
		return kgc__refuse(err, "the process already has a heap with another fork mode");
	if (err == -EDQUOT)
		return kgc__refuse(err, "this user is at a limit in /sys/module/kgc/parameters");
	if (err == -EOPNOTSUPP)
		return kgc__refuse(err, "the module is too old for one of the settings");
	if (err == -EAGAIN)
		return kgc__refuse(err, "no thread for the collector: raise pids.max or ulimit -u");
	if (err == -ENOMEM && !init->min_bytes && kgc__rlimit(KGC__RLIMIT_AS) != UINT64_MAX)
		return kgc__refuse(err, "no room for a heap; raise ulimit -v, or lower max_bytes");
	if (err == -ENOMEM && init->min_bytes)
		return kgc__refuse(err, "no memory for a heap; lower min_bytes or max_bytes");
	if (err == -ENOMEM)
		return kgc__refuse(err, "no memory or address space for a heap; lower max_bytes");
	fprintf(stderr, "kgc: cannot create a heap: %s\n", strerror(-err));
	return err;
}

/* Returning repeats the access, which then kills the process where it stands. */
KGC__COLD void kgc__on_vacated_page(int number)
{
	static const char message[] =
		"kgc: SIGBUS under stress: the object at this address has moved or died.\n"
		"kgc: If its pointer was kept outside slots and locals, use a root or a pin.\n"
		"kgc: If it was in a slot that memcpy() wrote, use kgc_copy().\n"
		"kgc: If it was in a local, the compiler hid it; declare that with KGC_HOLD.\n";
	ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);

	(void)written;
	signal(number, SIG_DFL);
}

KGC__COLD void kgc__catch_vacated_pages(void)
{
	if (kgc__is_default(SIGBUS))
		signal(SIGBUS, kgc__on_vacated_page);
}

/* Chooses *@host, and returns a new descriptor of it, or a negative errno after a message. */
KGC__COLD int kgc__choose_host(const struct kgc__options *options, const struct kgc__host **host)
{
	bool exists = kgc__find_host(host);
	bool may_host = !exists && kgc__process_host && options->host != KGC__WANTS_MODULE;
	int fd;

	if (!exists && !kgc__process_host && options->host == KGC__WANTS_PROCESS)
		return kgc__refuse(-ENOPKG, "host=process needs libkgc: link with -lkgc");
	if (!may_host || options->host == KGC__WANTS_EITHER) {
		fd = kgc__host_open(*host);
		if (fd >= 0 || !may_host)
			return fd < 0 ? kgc__explain_open(fd) : fd;
	}
	*host = kgc__process_host();
	fd = (*host)->prepare((int)options->signal_number);
	if (fd)
		return fd;
	fd = kgc__host_open(*host);
	return fd < 0 ? kgc__explain_open(fd) : fd;
}

/**
 * kgc_use_signal() - choose the signal with which libkgc looks at running threads
 * @number: A real-time signal, SIGUSR1, SIGUSR2 or SIGPWR that the program does not
 *	use, or 0 for the highest free one up to ``SIGRTMAX - 2``.
 *
 * Call it before kgc_init(), which checks the number, and from the same executable or
 * shared object. KGC_OPTIONS overrides it. The module needs no signal, and ignores it.
 */
static inline void kgc_use_signal(int number)
{
	kgc__link.signal_number = number;
}

/**
 * kgc_init() - create the process's one heap
 * @config: NULL means the defaults. The environment's KGC_OPTIONS overrides it,
 *	except in a setuid program.
 *
 * The heap is the module's if /dev/kgc can be opened. Otherwise it is libkgc's,
 * in a program that is linked with that.
 *
 * A later call, from any thread or shared object, joins the same heap. It changes nothing,
 * except that it may be the first to name a tagging or to ask for %KGC_FORK_COPY.
 *
 * Return: 0, or a negative errno after a message on standard error.
 */
KGC__COLD int kgc_init(const struct kgc_config *config)
{
	const char *text = getauxval(AT_SECURE) ? NULL : getenv("KGC_OPTIONS");
	struct kgc__options options = KGC__ZERO;
	struct kgc_ioc_init *init = &options.init;
	const struct kgc__host *host;
	int err;

	if (kgc__asan_fake_stack && kgc__asan_fake_stack())
		return kgc__refuse(-EOPNOTSUPP,
				   "fake stacks hide pointers: set ASAN_OPTIONS=detect_stack_use_after_return=0");

	options.signal_number = (uint32_t)kgc__link.signal_number;
	init->size = sizeof(*init);
	if (config) {
		init->max_bytes = config->max_bytes;
		init->soft_limit = config->soft_limit;
		init->min_bytes = config->min_bytes;
		init->workers = config->workers;
		init->flags |= config->no_idle_trim ? KGC_INIT_NO_IDLE_TRIM : 0;
		init->flags |= config->fork == KGC_FORK_COPY ? KGC_INIT_FORK_COPY : 0;
		init->flags |= config->fork == KGC_FORK_SHARE ? KGC_INIT_FORK_SHARE : 0;
		init->tagging = config->tagging;
	}
	if (config && config->fork > KGC_FORK_SHARE)
		return kgc__refuse(-EINVAL, "the config's fork is not valid");
	if (text && kgc__parse_options(text, &options))
		return -EINVAL;

	err = kgc__choose_host(&options, &host);
	if (err < 0)
		return err;
	if (host && (init->flags & KGC_INIT_FORK_SHARE)) {
		kgc__host_close(host, err);
		return kgc__refuse(-EOPNOTSUPP,
				   "fork=share needs the module, and this heap is libkgc's");
	}
	err = kgc__connect(host, err, init);
	if (err)
		return kgc__explain_init(err, init);
	err = kgc_attach();
	if (err) {
		fprintf(stderr, "kgc: cannot attach this thread: %s\n", strerror(-err));
		return err;
	}
	if (init->stress)
		kgc__catch_vacated_pages();
	return 0;
}

#endif /* KGC_INIT_H */
