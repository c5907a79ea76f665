/* SPDX-License-Identifier: MIT */
/*
 * What the header needs from gcc and clang, in C11 and C++17 alike.
 */
#ifndef KGC_COMPILER_H
#define KGC_COMPILER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if !defined(__LP64__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "kgc supports 64-bit programs on x86-64 and arm64"
#endif

/* These run inside barriers, where a tracer's hook must not make a system call. */
#define KGC__FAST	static inline __attribute__((always_inline, unused, no_instrument_function))
#define KGC__SLOW	static __attribute__((noinline, unused, no_instrument_function))

#define KGC__COLD		static __attribute__((noinline, unused, cold))
#define KGC__FATAL		static __attribute__((noinline, unused, cold, noreturn))
#define KGC__STATIC		static __attribute__((unused))

/*
 * One copy for each executable or shared object. Each asks the heap's host, which gives
 * them all the same answer; host.h has the one case in which they look at each other.
 */
#define KGC__PER_OBJECT		__attribute__((weak, visibility("hidden")))
#define KGC__PER_THREAD		__attribute__((tls_model("initial-exec"))) __thread

#if defined(__SANITIZE_THREAD__)
#define KGC__TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define KGC__TSAN
#endif
#endif

#define KGC__LIKELY(x)		__builtin_expect(!!(x), 1)
#define KGC__UNLIKELY(x)	__builtin_expect(!!(x), 0)

#define KGC__READ(x)		__atomic_load_n(&(x), __ATOMIC_RELAXED)
#define KGC__WRITE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELAXED)

/* Orders this thread against an interrupt of it, which is how the kernel looks. */
#define KGC__BARRIER()		__atomic_signal_fence(__ATOMIC_SEQ_CST)

/* An empty, fully zeroed initialiser that no warning option objects to. */
#ifdef __cplusplus
#define KGC__ZERO		{}
#define KGC__ASSERT(test, why)	static_assert(test, why)
#else
#define KGC__ZERO		{ 0 }
#define KGC__ASSERT(test, why)	_Static_assert(test, why)
#endif

/* A word of the heap, whatever type the program gave it. */
struct kgc__cell {
	uint64_t word;
} __attribute__((may_alias));

/*
 * Makes the address exist as such in a register. The optimizer could otherwise
 * put off stripping a colour, or keep only an address outside the object.
 */
KGC__FAST void *kgc__pointer(uint64_t address)
{
	void *pointer = (void *)(uintptr_t)address;

	__asm__ __volatile__("" : "+r"(pointer));
	return pointer;
}

KGC__FAST uint64_t kgc__address(const void *pointer)
{
	return (uint64_t)(uintptr_t)pointer;
}

KGC__FAST struct kgc__cell *kgc__cell_at(uint64_t address)
{
	return (struct kgc__cell *)(uintptr_t)address;
}

/**
 * kgc_keep_alive() - hold an object up to this line
 * @object: The object, or an address inside it.
 *
 * Until here the object is neither freed nor moved, whatever the compiler has done
 * with other pointers to it. Use it after code that works through a disguised address,
 * and when something other than the object's own memory depends on it, such as a
 * descriptor that its finalizer closes, or a weak reference to it.
 */
KGC__FAST void kgc_keep_alive(const void *object)
{
	__asm__ __volatile__("" : : "r"(object) : "memory");
}

/**
 * DOC: KGC_HOLD
 *
 * ``KGC_HOLD long *a = kgc_load(&table->values);`` declares a local that is a root until
 * its scope ends, however that happens and whatever the optimiser does: it acts as
 * kgc_keep_alive() of the variable at every exit. It works for tagged words too. A scope
 * from which no path leads out, such as an endless loop, needs kgc_keep_alive() inside it.
 */
#define KGC_HOLD		__attribute__((cleanup(kgc_keep_alive)))

#endif /* KGC_COMPILER_H */
