/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The inline part of os/arch.h for x86-64.
 */
#ifndef KGC_ARCH_X86_64_H
#define KGC_ARCH_X86_64_H

#define ARCH_RED_ZONE		128
#define ARCH_GENERAL_REGS	15
#define ARCH_PRESERVED_REGS	6

static __always_inline long arch_syscall(long number, long a, long b, long c, long d, long e,
					 long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ __volatile__("syscall"
			     : "+a"(number)
			     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			     : "rcx", "r11", "memory");
	return number;
}

/*
 * Saves the registers that survive a call, and returns the stack pointer. Any
 * that this function has used already are in its frame, above that.
 */
static __always_inline u64 arch_save_preserved(u64 regs[ARCH_PRESERVED_REGS])
{
	u64 sp;

	__asm__ __volatile__("movq %%rbx, 0(%1); movq %%rbp, 8(%1); movq %%r12, 16(%1);"
			     "movq %%r13, 24(%1); movq %%r14, 32(%1); movq %%r15, 40(%1);"
			     "movq %%rsp, %0"
			     : "=a"(sp) : "D"(regs) : "memory");
	return sp;
}

/* glibc keeps it in the thread control block. */
static inline u64 arch_pointer_guard(void)
{
	u64 guard;

	__asm__("movq %%fs:0x30, %0" : "=r"(guard));
	return guard;
}

#endif /* KGC_ARCH_X86_64_H */
