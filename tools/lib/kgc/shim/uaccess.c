// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A bad address must give EFAULT, so only the caller's own frames, where the
 * header keeps its arguments, are accessed directly.
 */
#include "os/syscall.h"
#include "os/thread.h"

static unsigned long copy(long call, void *local, void __user *remote, unsigned long bytes)
{
	return bytes - max(sys_copy(call, local, (u64)remote, bytes), 0L);
}

unsigned long copy_from_user(void *to, const void __user *from, unsigned long bytes)
{
	unsigned long left;

	if (native_in_own_frames((u64)from, bytes)) {
		memcpy(to, from, bytes);
		return 0;
	}
	left = copy(SYS_process_vm_readv, to, (void __user *)from, bytes);
	memset(to + bytes - left, 0, left);
	return left;
}

unsigned long copy_to_user(void __user *to, const void *from, unsigned long bytes)
{
	if (!native_in_own_frames((u64)to, bytes))
		return copy(SYS_process_vm_writev, (void *)from, to, bytes);
	memcpy(to, from, bytes);
	return 0;
}

int check_zeroed_user(const void __user *from, size_t bytes)
{
	char piece[256];

	for (size_t done = 0; done < bytes; done += sizeof(piece)) {
		size_t length = min(bytes - done, sizeof(piece));

		if (copy_from_user(piece, from + done, length))
			return -EFAULT;
		if (memchr_inv(piece, 0, length))
			return 0;
	}
	return 1;
}

int copy_struct_from_user(void *to, size_t size, const void __user *from, size_t user_size)
{
	size_t common = min(size, user_size);
	int zeroed = check_zeroed_user(from + common, user_size - common);

	if (zeroed <= 0)
		return zeroed ?: -E2BIG;
	memset(to + common, 0, size - common);
	return copy_from_user(to, from, common) ? -EFAULT : 0;
}
