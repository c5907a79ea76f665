// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What <kgc.h> calls in place of the module; see struct kgc__host there.
 */

/* The header spells this attribute as programs do. */
#undef noinline

#include <kgc/host.h>
#include <linux/membarrier.h>

#include "native.h"
#include "os/process.h"
#include "os/signal.h"
#include "os/syscall.h"

#define EXPORTED	__attribute__((visibility("default")))

static __printf(2, 3) int refuse(int err, const char *format, ...)
{
	char why[160];
	va_list args;

	va_start(args, format);
	vsnprintf(why, sizeof(why), format, args);
	va_end(args);
	fprintf(stderr, "kgc: cannot run the collector in this process: %s\n", why);
	return err;
}

/* A sandbox may have taken these away. */
static int check_system_calls(void)
{
	long from = 0, to;
	long err = sys_copy(SYS_process_vm_readv, &to, (u64)&from, sizeof(from));

	if (err < 0)
		return refuse(err, "process_vm_readv(): %s", strerror(-err));
	err = sys(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
	return err ? refuse(err, "membarrier(): %s", strerror(-err)) : 0;
}

static int prepare(int signal_number)
{
	int err;

	if (getpagesize() != PAGE_SIZE)
		return refuse(-EOPNOTSUPP, "pages have %d KiB; build libkgc with PAGE_SHIFT=%d",
			      getpagesize() / SZ_1K, (int)ilog2(getpagesize()));
	if (kgc__under_valgrind())
		return refuse(-EOPNOTSUPP, "valgrind has no room for a heap's alignment, and %s",
			      "hides vector registers; use a sanitizer");
	err = check_system_calls();
	if (err)
		return err;
	err = native_device_take_signal(signal_number);
	if (err == -EINVAL)
		return refuse(err, "signal %d is not real-time, SIGUSR1, SIGUSR2 or SIGPWR",
			      signal_number);
	if (err && signal_number)
		return refuse(err, "signal %d is in use", signal_number);
	return err ? refuse(err, "all real-time signals are in use; name one in KGC_OPTIONS") : 0;
}

static void admit_signal(void)
{
	sys_sigmask(SIG_UNBLOCK, native_signal_bit());
}

EXPORTED const struct kgc__host *kgc__process_host(void)
{
	static const struct kgc__host host = {
		.size = sizeof(host),
		.prepare = prepare,
		.has_heap = native_device_has_heap,
		.admit_signal = admit_signal,
		.open_heap = kgc_native_open,
		.close_heap = kgc_native_close,
		.call = kgc_native_ioctl,
		.map = kgc_native_mmap,
	};

	return &host;
}

/*
 * The header's reference to the function above is weak, and for that a linker neither opens
 * an archive nor, under --as-needed, keeps a library. The header also calls madvise(), so
 * this copy of the C library's is what makes -lkgc count.
 */
EXPORTED __attribute__((weak)) int madvise(void *start, size_t length, int advice)
{
	long err = sys(SYS_madvise, start, length, advice);

	if (err)
		errno = -err;
	return err ? -1 : 0;
}
