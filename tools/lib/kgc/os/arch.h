/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the native build knows about x86-64.
 */
#ifndef KGC_NATIVE_ARCH_H
#define KGC_NATIVE_ARCH_H

#ifndef __x86_64__
#error "the native build needs an x86-64 host"
#endif

#include <ucontext.h>

#define ARCH_RED_ZONE		128
#define ARCH_GENERAL_REGS	15
#define ARCH_PRESERVED_REGS	6
#define ARCH_CALL_ARGS		6

struct arch_syscall {
	long number;
	long args[ARCH_CALL_ARGS];
};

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

/* Returns @fn(@arg), run on the stack below @top, with the scratch registers cleared. */
long arch_call_on_stack(void *arg, long (*fn)(void *arg), void *top);

u64 arch_context_sp(const ucontext_t *context);

/* Stores the general and vector registers, and returns how many words that took. */
unsigned int arch_context_words(const ucontext_t *context, u64 *words);

/* Whether @context resumes with a system call, as it does when one is restarted. */
bool arch_context_syscall(const ucontext_t *context, struct arch_syscall *call);

/* Whether it does that, or resumes just after one. */
bool arch_context_in_syscall(const ucontext_t *context);

/* Makes @context resume as if that system call had returned @result. */
void arch_context_return(ucontext_t *context, long result);

#endif /* KGC_NATIVE_ARCH_H */
