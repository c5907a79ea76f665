// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * module/os/owner.h for this process. The descriptors are in dev/, and with them
 * kgc_owner_set_readable().
 */
#include <errno.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "os/owner.h"
#include "os/process.h"
#include "os/signal.h"
#include "os/syscall.h"

/* A gap of this size can be found in any ordinary process with 47 bits of addresses. */
#define ADDRESS_ROOM		BIT_ULL(44)

/* ThreadSanitizer leaves too little address space to align more than a heap of 1 GiB. */
#define TSAN_ADDRESS_BYTES	(16UL << 30)

/* Most processes have no limit, and need not read that again after every cycle. */
#define UNLIMITED_NS		(100 * NSEC_PER_MSEC)

/* The most that is committed between two looks at the cgroup. */
#define MAX_CREDIT		SZ_32M

/* Commits leave this much of a cgroup, and this share of it, to malloc() and page tables. */
#define MIN_RESERVE		SZ_1M
#define RESERVE_SHARE		64

struct kgc_owner *kgc_owner_create(void)
{
	int err = native_catch_signal(0) ?:
		  sys(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
	struct kgc_owner *owner;

	if (err)
		return ERR_PTR(err);
	owner = kzalloc(sizeof(*owner), GFP_KERNEL);
	if (!owner)
		return ERR_PTR(-ENOMEM);
	/* That fails only where there are more CPUs than a set holds. */
	if (sched_getaffinity(0, sizeof(owner->cpus), &owner->cpus))
		memset(&owner->cpus, 0xff, sizeof(owner->cpus));
	native_cgroup_find(&owner->cgroup, "cpu");
	owner->nr_cpus = min_t(unsigned int, CPU_COUNT(&owner->cpus),
			       native_cgroup_cpus(&owner->cgroup));
	native_cgroup_find(&owner->cgroup, "memory");
	owner->last_limit = SIZE_MAX;
	return owner;
}

/* There is only this one, about which nothing needs keeping. */
struct kgc_process {
	char unused;
};

struct kgc_process *kgc_process_create(void)
{
	static struct kgc_process only;

	return &only;
}

void kgc_process_adopt(struct kgc_process *process, struct kgc_owner *owner)
{
}

void kgc_process_put(struct kgc_process *process)
{
}

void kgc_process_leave(struct kgc_process *process, struct kgc_owner *owner)
{
}

void kgc_owner_destroy(struct kgc_owner *owner)
{
	kfree(owner);
}

enum kgc_host kgc_owner_host(void)
{
	return KGC_HOST_PROCESS;
}

unsigned int kgc_owner_cpus(struct kgc_owner *owner)
{
	return owner->nr_cpus;
}

static struct native_allowance allowance_of(struct kgc_owner *owner)
{
	struct native_allowance allowance = { SIZE_MAX, SIZE_MAX, SIZE_MAX, false };
	u64 now = ktime_get_ns();

	if (now < READ_ONCE(owner->unlimited_until))
		return allowance;
	allowance = native_cgroup_memory(&owner->cgroup);
	if (allowance.is_known)
		WRITE_ONCE(owner->last_limit, allowance.limit);
	if (allowance.limit == SIZE_MAX)
		WRITE_ONCE(owner->unlimited_until, now + UNLIMITED_NS);
	return allowance;
}

size_t kgc_owner_machine_bytes(void)
{
	return (size_t)get_phys_pages() * PAGE_SIZE;
}

/* A limit whose files are out of sight, as after chroot(), has not been lifted. */
size_t kgc_owner_memory_limit(struct kgc_owner *owner)
{
	allowance_of(owner);
	return READ_ONCE(owner->last_limit);
}

bool native_owner_admit(struct kgc_owner *owner, size_t bytes)
{
	struct native_allowance allowance;
	size_t needed = bytes;

	if (atomic_long_sub_return(bytes, &owner->credit) >= 0)
		return true;
	allowance = allowance_of(owner);
	/* It takes memory to compact a heap, so kthreads may use half of the reserve. */
	if (allowance.limit != SIZE_MAX)
		needed += (MIN_RESERVE + allowance.limit / RESERVE_SHARE) / (current ? 2 : 1);
	/* The rest of the cgroup grows too, so only half of what is left goes unchecked. */
	atomic_long_set(&owner->credit, min_t(size_t, MAX_CREDIT, (allowance.hard_room -
					      min(allowance.hard_room, needed)) / 2));
	return needed <= allowance.hard_room;
}

static size_t address_limit(void)
{
	struct rlimit limit;

	if (IS_ENABLED_TSAN)
		return TSAN_ADDRESS_BYTES;
	return getrlimit(RLIMIT_AS, &limit) ? SIZE_MAX : limit.rlim_cur;
}

size_t kgc_owner_address_left(void)
{
	size_t limit = address_limit();
	char pages[32];

	if (IS_ENABLED_TSAN || limit == SIZE_MAX)
		return limit;
	sys_read_text("/proc/self/statm", pages, sizeof(pages));
	return limit - min_t(size_t, limit, strtoull(pages, NULL, 10) * PAGE_SIZE);
}

size_t kgc_owner_address_room(struct kgc_owner *owner)
{
	return address_limit() == SIZE_MAX ? ADDRESS_ROOM : 0;
}

static size_t machine_room(void)
{
	static const char label[] = "MemAvailable:";
	const char *line;
	char text[256];

	sys_read_text("/proc/meminfo", text, sizeof(text));
	line = __builtin_strstr(text, label);
	return line ? strtoull(line + strlen(label), NULL, 10) * SZ_1K :
		      (size_t)get_avphys_pages() * PAGE_SIZE;
}

size_t kgc_owner_headroom(struct kgc_owner *owner)
{
	return min(allowance_of(owner).room, machine_room());
}

/* Standard error is the program's, so this is silent unless asked. */
void kgc_owner_log(struct kgc_owner *owner, const char *message)
{
	char line[512];

	if (getenv("KGC_NATIVE_LOG"))
		sys(SYS_write, 2, line, scnprintf(line, sizeof(line), "kgc: %s: %s\n",
						  program_invocation_short_name, message));
}
