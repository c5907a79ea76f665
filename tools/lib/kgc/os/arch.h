/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What libkgc knows about a CPU. arch/ has a header and a source file for each.
 */
#ifndef KGC_NATIVE_ARCH_H
#define KGC_NATIVE_ARCH_H

#include <ucontext.h>

#if defined(__x86_64__)
#include "arch/x86_64.h"
#elif defined(__aarch64__)
#include "arch/aarch64.h"
#else
#error "libkgc supports x86-64 and arm64"
#endif

#define ARCH_CALL_ARGS		6

struct arch_syscall {
	long number;
	long args[ARCH_CALL_ARGS];
};

/* Not memcpy(), which the sanitizers intercept: this runs in a signal handler. */
static inline u64 *arch_append(u64 *to, const void *from, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(u64); i++)
		WRITE_ONCE(*to++, ((const u64 *)from)[i]);
	return to;
}

/* Comes before the first heap. */
void arch_init(void);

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
