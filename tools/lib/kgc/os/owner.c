// SPDX-License-Identifier: GPL-2.0
/*
 * module/os/owner.h for this process. It knows the machine's limits and no
 * cgroup's. The descriptors are in dev/, and with them kgc_owner_set_readable().
 */
#include <errno.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "os/owner.h"
#include "os/process.h"
#include "os/syscall.h"
#include "os/thread.h"

struct kgc_owner *kgc_owner_create(void)
{
	struct kgc_owner *owner = kzalloc(sizeof(*owner), GFP_KERNEL);

	if (!owner)
		return ERR_PTR(-ENOMEM);
	WARN_ON(sched_getaffinity(0, sizeof(owner->cpus), &owner->cpus));
	WARN_ON(sys(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));
	native_catch_signal();
	return owner;
}

void kgc_owner_destroy(struct kgc_owner *owner)
{
	kfree(owner);
}

unsigned int kgc_owner_cpus(struct kgc_owner *owner)
{
	return CPU_COUNT(&owner->cpus);
}

size_t kgc_owner_default_bytes(struct kgc_owner *owner)
{
	size_t half = get_phys_pages() * PAGE_SIZE / 2;

#ifdef KGC_TSAN
	/* ThreadSanitizer leaves too little address space to align a larger heap. */
	half = min_t(size_t, half, SZ_1G);
#endif
	return half;
}

size_t kgc_owner_address_room(struct kgc_owner *owner)
{
	struct rlimit limit;

#ifdef KGC_TSAN
	return 0;
#endif
	return getrlimit(RLIMIT_AS, &limit) || limit.rlim_cur != RLIM_INFINITY ? 0 : BIT_ULL(44);
}

size_t kgc_owner_headroom(struct kgc_owner *owner)
{
	static const char label[] = "MemAvailable:";
	const char *line;
	char text[256];

	sys_read_text("/proc/meminfo", text, sizeof(text));
	line = __builtin_strstr(text, label);
	return line ? strtoull(line + strlen(label), NULL, 10) * SZ_1K :
		      (size_t)get_avphys_pages() * PAGE_SIZE;
}

/* Standard error is the program's, so this is silent unless asked. */
void kgc_owner_log(struct kgc_owner *owner, const char *message)
{
	char line[512];

	if (getenv("KGC_NATIVE_LOG"))
		sys(SYS_write, 2, line, scnprintf(line, sizeof(line), "kgc-native: %s: %s\n",
						  program_invocation_short_name, message));
}
