/* SPDX-License-Identifier: MIT */
/*
 * kgc__self, the thread-local that points at the calling thread's block.
 *
 * In an executable it lies at a fixed distance from the thread pointer. A shared object
 * must not insist on that, or dlopen() may refuse it, so it asks the loader once. If the
 * distance is fixed it uses that from then on. Otherwise each thread keeps the variable's
 * address under a pthread key: the loader's own lookup may call malloc(), which neither a
 * barrier nor code that a signal handler jumps out of can afford.
 */
#ifndef KGC_SELF_H
#define KGC_SELF_H

#include "../linux/kgc.h"
#include "libc.h"

/**
 * DOC: KGC_STATIC_TLS
 *
 * Code that is compiled with ``-fPIC`` takes a few more instructions in each helper, so that
 * dlopen() can always load it, and a call if the loader has no room for its thread-locals
 * beside the program's. A library that is only ever linked at start-up may define this
 * before including <kgc.h>, and gets the fast paths of an executable.
 */
#if defined(__PIC__) && !defined(__PIE__) && !defined(KGC_STATIC_TLS)
#define KGC__LOADABLE
#endif

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Armed for good, so that a thread's first helper attaches it. The comment on
 * struct kgc__device applies to this and to kgc__self.
 */
KGC__PER_OBJECT struct kgc_thread_block kgc__unattached;
__attribute__((used))
KGC__PER_OBJECT KGC__PER_THREAD struct kgc_thread_block *kgc__self = &kgc__unattached;

#ifdef KGC__LOADABLE
#define KGC__NO_KEY	UINT32_MAX

/* The fixed distance, or 0. */
KGC__PER_OBJECT uint64_t kgc__self_offset;

/* The key plus one, 0 until one is needed, or KGC__NO_KEY if there will be none. */
KGC__PER_OBJECT uint32_t kgc__self_key;
#endif

#ifdef __cplusplus
}
#endif

/*
 * Compilers keep the thread pointer in a register across calls, but a coroutine
 * may come back from one in another thread. So this reads it each time.
 */
KGC__FAST struct kgc_thread_block **kgc__self_at(uint64_t offset)
{
	uint64_t thread;

#ifdef __x86_64__
	__asm__ __volatile__("mov {%%fs:0, %0|%0, qword ptr fs:[0]}" : "=r"(thread));
#else
	__asm__ __volatile__("mrs %0, tpidr_el0" : "=r"(thread));
#endif
	return (struct kgc_thread_block **)(uintptr_t)(thread + offset);
}

#ifdef KGC__LOADABLE

/*
 * Asks the loader, through a TLS descriptor. The distance is fixed if it is the descriptor's
 * argument, or if the linker has put it in the place of the descriptor's address.
 */
KGC__COLD struct kgc_thread_block **kgc__resolve_self(void)
{
	int saved = errno;
	uint64_t descriptor, offset;

#ifdef __x86_64__
	/* The call needs an aligned stack, and must spare the red zone. */
	__asm__ __volatile__("{|.att_syntax}\n\t"
			     "mov %%rsp, %%rdx\n\tsub $128, %%rsp\n\tand $-16, %%rsp\n\t"
			     "lea kgc__self@tlsdesc(%%rip), %%rax\n\tmov %%rax, %%rcx\n\t"
			     "call *kgc__self@tlscall(%%rax)\n\tmov %%rdx, %%rsp\n\t"
			     "{|.intel_syntax noprefix}"
			     : "=a"(offset), "=c"(descriptor) : : "rdx", "cc", "memory");
#else
	__asm__ __volatile__("adrp x0, :tlsdesc:kgc__self\n\t"
			     "ldr x1, [x0, #:tlsdesc_lo12:kgc__self]\n\t"
			     "add x0, x0, #:tlsdesc_lo12:kgc__self\n\tmov %1, x0\n\t"
			     ".tlsdesccall kgc__self\n\tblr x1\n\tmov %0, x0"
			     : "=r"(offset), "=r"(descriptor)
			     : : "x0", "x1", "x30", "cc", "memory");
#endif
	if (offset == descriptor || offset == kgc__cell_at(descriptor)[1].word)
		KGC__WRITE(kgc__self_offset, offset);
	errno = saved;
	return kgc__self_at(offset);
}

/* Returns what kgc__self_key holds from now on. */
KGC__COLD uint32_t kgc__make_self_key(void)
{
	uint32_t theirs = KGC__READ(kgc__self_key);
	pthread_key_t key;
	uint32_t mine;

	if (theirs)
		return theirs;
	mine = pthread_key_create(&key, NULL) ? KGC__NO_KEY : key + 1;
	if (__atomic_compare_exchange_n(&kgc__self_key, &theirs, mine, false, __ATOMIC_RELAXED,
					__ATOMIC_RELAXED))
		return mine;
	if (mine != KGC__NO_KEY)
		pthread_key_delete(key);
	return theirs;
}

/* A thread comes here before its first barrier, and not again. */
KGC__COLD struct kgc_thread_block **kgc__find_self_first(void)
{
	struct kgc_thread_block **place;
	struct kgc__signals signals;
	uint32_t key;

	kgc__defer_signals(&signals);
	place = kgc__resolve_self();
	key = KGC__READ(kgc__self_offset) ? KGC__NO_KEY : kgc__make_self_key();
	/* Reading it back also binds that function now, and not in a barrier. */
	if (key != KGC__NO_KEY &&
	    (pthread_setspecific(key - 1, place) || !pthread_getspecific(key - 1)))
		KGC__WRITE(kgc__self_key, KGC__NO_KEY);
	kgc__restore_signals(&signals);
	return place;
}

KGC__SLOW struct kgc_thread_block **kgc__find_self_by_key(void)
{
	uint32_t key = KGC__READ(kgc__self_key);
	void *place = key && key != KGC__NO_KEY ? pthread_getspecific(key - 1) : NULL;

	/* Destructors also run at exit, when other threads may be here. */
	if (KGC__UNLIKELY(KGC__READ(kgc__self_key) == KGC__NO_KEY))
		return kgc__resolve_self();
	return KGC__LIKELY(place) ? (struct kgc_thread_block **)place : kgc__find_self_first();
}

/* Keys are few. The priority puts this after the object's own destructors. */
static __attribute__((destructor(101), cold)) void kgc__drop_self_key(void)
{
	uint32_t key = __atomic_exchange_n(&kgc__self_key, KGC__NO_KEY, __ATOMIC_RELAXED);

	if (key && key != KGC__NO_KEY)
		pthread_key_delete(key - 1);
}

KGC__FAST struct kgc_thread_block **kgc__find_self(void)
{
	uint64_t offset = KGC__READ(kgc__self_offset);

	return KGC__LIKELY(offset) ? kgc__self_at(offset) : kgc__find_self_by_key();
}

#define kgc__self	(*kgc__find_self())

#elif defined(__aarch64__)

/* x86-64 needs no such help, since it goes through %fs each time. */
KGC__FAST struct kgc_thread_block **kgc__find_self(void)
{
	uint64_t offset;

	__asm__("adrp %0, :gottprel:kgc__self\n\tldr %0, [%0, #:gottprel_lo12:kgc__self]"
		: "=r"(offset));
	return kgc__self_at(offset);
}

#define kgc__self	(*kgc__find_self())

#endif

#endif /* KGC_SELF_H */
