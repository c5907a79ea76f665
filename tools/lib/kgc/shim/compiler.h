/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_COMPILER_H
#define KGC_SHIM_COMPILER_H

#include "sanitizer.h"
#include "types.h"

/* Only sparse gives these a meaning. */
#define __force
#define __user
#define __rcu
#define __acquires(lock)
#define __releases(lock)
#define __must_hold(lock)
#define __counted_by(member)
#define __read_mostly

#undef __always_inline
#define __always_inline		inline __attribute__((__always_inline__))
#define noinline		__attribute__((__noinline__))
#define noinline_for_stack	noinline
#define fallthrough		__attribute__((__fallthrough__))
#define __aligned(bytes)	__attribute__((__aligned__(bytes)))
#define __cold			__attribute__((__cold__))
#define __maybe_unused		__attribute__((__unused__))
#define __must_check		__attribute__((__warn_unused_result__))
#define __noreturn		__attribute__((__noreturn__))
#define __packed		__attribute__((__packed__))
#define __printf(text, first)	__attribute__((__format__(printf, text, first)))
#define __pure			__attribute__((__pure__))

/*
 * Signal handlers read these, and glibc's general lookup may call malloc(). That of musl
 * does not, and there dlopen() refuses the other kind.
 */
#if __has_include(<gnu/libc-version.h>)
#define SHIM_THREAD		__attribute__((__tls_model__("initial-exec"))) __thread
#else
#define SHIM_THREAD		__thread
#endif

#define ____cacheline_aligned		__aligned(L1_CACHE_BYTES)
#define ____cacheline_aligned_in_smp	____cacheline_aligned

#define likely(x)		__builtin_expect(!!(x), 1)
#define unlikely(x)		__builtin_expect(!!(x), 0)
#define barrier()		__asm__ __volatile__("" : : : "memory")
#define OPTIMIZER_HIDE_VAR(var)	__asm__("" : "+r"(var))
#define unreachable()		__builtin_unreachable()
#define prefetch(address)	__builtin_prefetch(address)
#define prefetchw(address)	__builtin_prefetch(address, 1)

#ifdef KGC_TSAN
#define IS_ENABLED_TSAN		true
/* ThreadSanitizer knows no address dependencies; acquire is the nearest thing. */
#define SHIM_IS_POINTER(x)	(__builtin_classify_type(x) == __builtin_classify_type(NULL))
#define READ_ONCE(x) \
	__atomic_load_n(&(x), SHIM_IS_POINTER(x) ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value)	__atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#else
#define IS_ENABLED_TSAN		false
#define READ_ONCE(x)		(*(const volatile typeof(x) *)&(x))
#define WRITE_ONCE(x, value)	((void)(*(volatile typeof(x) *)&(x) = (value)))
#endif

#define data_race(expression) ({			\
	tsan_ignore_begin(__FILE__, __LINE__);		\
	__auto_type racy__ = (expression);		\
	tsan_ignore_end(__FILE__, __LINE__);		\
	racy__;						\
})

#define ARRAY_SIZE(array)		(sizeof(array) / sizeof(*(array)))
#define array_index_nospec(index, size)	(index)
#define sizeof_field(type, member)	sizeof(((type *)0)->member)
#define offsetofend(type, member)	(offsetof(type, member) + sizeof_field(type, member))
#define container_of(ptr, type, member)	((type *)((char *)(ptr) - offsetof(type, member)))

#define SHIM_PASTE(a, b)	a##b
#define SHIM_JOIN(a, b)		SHIM_PASTE(a, b)
#define SHIM_UNIQUE(name)	SHIM_JOIN(name, __COUNTER__)

#endif /* KGC_SHIM_COMPILER_H */
