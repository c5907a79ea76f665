/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The inline part of os/arch.h for arm64.
 */
#ifndef KGC_ARCH_AARCH64_H
#define KGC_ARCH_AARCH64_H

#define ARCH_RED_ZONE		0
#define ARCH_GENERAL_REGS	31

/* x19 to x29, and d8 to d15, where compilers keep pointers too. */
#define ARCH_PRESERVED_REGS	19

static __always_inline long arch_syscall(long number, long a, long b, long c, long d, long e,
					 long f)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = a;
	register long x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d;
	register long x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;

	__asm__ __volatile__("svc #0"
			     : "+r"(x0)
			     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			     : "memory");
	return x0;
}

/*
 * Saves the registers that survive a call, and returns the stack pointer. Any
 * that this function has used already are in its frame, above that.
 */
static __always_inline u64 arch_save_preserved(u64 regs[ARCH_PRESERVED_REGS])
{
	u64 sp;

	__asm__ __volatile__("stp x19, x20, [%1]; stp x21, x22, [%1, #16];"
			     "stp x23, x24, [%1, #32]; stp x25, x26, [%1, #48];"
			     "stp x27, x28, [%1, #64]; str x29, [%1, #80];"
			     "stp d8, d9, [%1, #88]; stp d10, d11, [%1, #104];"
			     "stp d12, d13, [%1, #120]; stp d14, d15, [%1, #136];"
			     "mov %0, sp"
			     : "=r"(sp) : "r"(regs) : "memory");
	return sp;
}

/* No register that can hold a pointer is scrambled here. */
static inline u64 arch_pointer_guard(void)
{
	return 0;
}

#endif /* KGC_ARCH_AARCH64_H */
