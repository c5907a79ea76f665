/* SPDX-License-Identifier: MIT */
/*
 * Creating the heap, and saying what to do when that fails.
 */
#ifndef KGC_INIT_H
#define KGC_INIT_H

#include <signal.h>
#include <sys/auxv.h>

#include "device.h"
#include "options.h"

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
 */
struct kgc_config {
	size_t max_bytes;
	size_t soft_limit;
	size_t min_bytes;
	unsigned int workers;
	struct kgc_tagging tagging;
	bool no_idle_trim;
};

#ifdef __cplusplus
extern "C" {
#endif
/* NULL unless AddressSanitizer is linked in. */
__attribute__((weak)) void *kgc__asan_fake_stack(void)
	__asm__("__asan_get_current_fake_stack");
/* The C library hides it behind a feature macro. */
int kgc__sigaction(int number, const void *action, void *previous) __asm__("sigaction");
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
	if (err == -ENOENT || err == -ENODEV || err == -ENXIO)
		return kgc__refuse(err, "no /dev/kgc: load the module with \"modprobe kgc\"");
	if (err == -EACCES || err == -EPERM)
		return kgc__refuse(err, "no permission for /dev/kgc: join the group that owns it");
	fprintf(stderr, "kgc: cannot open /dev/kgc: %s\n", strerror(-err));
	return err;
}

KGC__COLD int kgc__explain_init(int err, const struct kgc_ioc_init *init)
{
	if (err == -EINVAL && init->max_bytes &&
	    (init->max_bytes < KGC_MIN_HEAP_BYTES || init->max_bytes > KGC_MAX_HEAP_BYTES))
		return kgc__refuse(err, "max_bytes must be from 4 MiB to 256 GiB");
	if (err == -EINVAL &&
	    init->min_bytes > (init->max_bytes ? init->max_bytes : KGC_MAX_HEAP_BYTES))
		return kgc__refuse(err, "min_bytes must not be above max_bytes, or 256 GiB");
	if (err == -EINVAL)
		return kgc__refuse(err, "the config's workers or tagging is not valid");
	if (err == -EEXIST)
		return kgc__refuse(err, "the process already has a heap with another tagging");
	if (err == -EDQUOT)
		return kgc__refuse(err, "this user is at a limit in /sys/module/kgc/parameters");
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
		"kgc: If its pointer was kept outside slots and locals, pin it.\n"
		"kgc: If it was in a local, the compiler hid it; declare that with KGC_HOLD.\n";
	ssize_t written = write(STDERR_FILENO, message, sizeof(message) - 1);

	(void)written;
	signal(number, SIG_DFL);
}

KGC__COLD void kgc__catch_vacated_pages(void)
{
	/* Room for a struct sigaction, which begins with the handler. */
	void (*action[32])(int number);

	if (!kgc__sigaction(SIGBUS, NULL, action) && action[0] == SIG_DFL)
		signal(SIGBUS, kgc__on_vacated_page);
}

/**
 * kgc_init() - open /dev/kgc and map the process's one heap
 * @config: NULL means the defaults. The environment's KGC_OPTIONS overrides it,
 *	except in a setuid program.
 *
 * A later call, from any thread or shared object, joins the same heap and
 * changes nothing. A forked child has no heap until it calls this itself.
 *
 * Return: 0, or a negative errno after a message on standard error.
 */
KGC__COLD int kgc_init(const struct kgc_config *config)
{
	const char *options = getauxval(AT_SECURE) ? NULL : getenv("KGC_OPTIONS");
	struct kgc_ioc_init init = KGC__ZERO;
	int err;

	if (kgc__asan_fake_stack && kgc__asan_fake_stack())
		return kgc__refuse(-EOPNOTSUPP,
				   "fake stacks hide pointers: set ASAN_OPTIONS=detect_stack_use_after_return=0");

	init.size = sizeof(init);
	if (config) {
		init.max_bytes = config->max_bytes;
		init.soft_limit = config->soft_limit;
		init.min_bytes = config->min_bytes;
		init.workers = config->workers;
		init.flags |= config->no_idle_trim ? KGC_INIT_NO_IDLE_TRIM : 0;
		init.tagging = config->tagging;
	}
	if (options && kgc__parse_options(options, &init))
		return -EINVAL;

	err = kgc__open_device();
	if (err < 0)
		return kgc__explain_open(err);
	err = kgc__connect(err, &init);
	if (err)
		return kgc__explain_init(err, &init);
	err = kgc_attach();
	if (err) {
		fprintf(stderr, "kgc: cannot attach this thread: %s\n", strerror(-err));
		return err;
	}
	if (init.stress)
		kgc__catch_vacated_pages();
	return 0;
}

#endif /* KGC_INIT_H */
