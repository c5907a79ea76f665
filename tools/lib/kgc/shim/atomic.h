/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Barriers and atomics, as the compiler's builtins. They order at least as much as the
 * kernel's, on which the litmus tests rest.
 */
#ifndef KGC_SHIM_ATOMIC_H
#define KGC_SHIM_ATOMIC_H

#include "compiler.h"

#ifdef KGC_TSAN
/*
 * ThreadSanitizer ignores fences, so tell it that each one synchronises with all
 * before it. That can hide a race, but reports none that the fences prevent.
 */
extern char shim_fences;
#define shim_fence_acquire()	tsan_acquire(&shim_fences)
#define shim_fence_release()	tsan_release(&shim_fences)
#elif defined(__x86_64__)
#define shim_fence_acquire()	barrier()
#define shim_fence_release()	barrier()
#else
#define shim_fence_acquire()	__asm__ __volatile__("dmb ishld" : : : "memory")
#define shim_fence_release()	__asm__ __volatile__("dmb ishst" : : : "memory")
#endif

#ifdef __x86_64__
static inline void shim_store_load_fence(void)
{
	__asm__ __volatile__("lock; addl $0, -4(%%rsp)" : : : "memory", "cc");
}

#define smp_mb()			({ smp_wmb(); shim_store_load_fence(); smp_rmb(); })
#define smp_mb__before_atomic()		({ smp_wmb(); smp_rmb(); })
#define SHIM_ORDERED(order, operation)	(operation)
#else
static inline void shim_store_load_fence(void)
{
	__asm__ __volatile__("dmb ish" : : : "memory");
}

#define smp_mb()			shim_store_load_fence()
#define smp_mb__before_atomic()		shim_store_load_fence()

/* The kernel's fully ordered atomics are fences. A pair of exclusive accesses is not. */
#define SHIM_ORDERED(order, operation) ({		\
	__auto_type result__ = (operation);		\
							\
	if ((order) == __ATOMIC_SEQ_CST)		\
		shim_store_load_fence();		\
	result__;					\
})
#endif

#define SHIM_RMW(name, ptr, value, order) \
	SHIM_ORDERED(order, __atomic_##name(ptr, value, order))

#define smp_rmb()			shim_fence_acquire()
#define smp_wmb()			shim_fence_release()
#define smp_mb__after_atomic()		smp_mb__before_atomic()
#define smp_acquire__after_ctrl_dep()	smp_rmb()
#define smp_load_acquire(ptr)		__atomic_load_n(ptr, __ATOMIC_ACQUIRE)
#define smp_store_release(ptr, value)	__atomic_store_n(ptr, value, __ATOMIC_RELEASE)
#define smp_store_mb(x, value)		((void)xchg(&(x), value))

#define SHIM_TRY_CMPXCHG(ptr, old, new, order) \
	SHIM_ORDERED(order, \
		     __atomic_compare_exchange_n(ptr, old, new, false, order, __ATOMIC_RELAXED))
#define SHIM_CMPXCHG(ptr, old, new, order) \
	({ typeof(*(ptr)) seen__ = (old); SHIM_TRY_CMPXCHG(ptr, &seen__, new, order); seen__; })

#define xchg(ptr, new)				SHIM_RMW(exchange_n, ptr, new, __ATOMIC_SEQ_CST)
#define xchg_relaxed(ptr, new)			__atomic_exchange_n(ptr, new, __ATOMIC_RELAXED)
#define cmpxchg(ptr, old, new)			SHIM_CMPXCHG(ptr, old, new, __ATOMIC_SEQ_CST)
#define cmpxchg_relaxed(ptr, old, new)		SHIM_CMPXCHG(ptr, old, new, __ATOMIC_RELAXED)
#define cmpxchg_acquire(ptr, old, new)		SHIM_CMPXCHG(ptr, old, new, __ATOMIC_ACQUIRE)
#define cmpxchg_release(ptr, old, new)		SHIM_CMPXCHG(ptr, old, new, __ATOMIC_RELEASE)
#define try_cmpxchg(ptr, old, new)		SHIM_TRY_CMPXCHG(ptr, old, new, __ATOMIC_SEQ_CST)
#define try_cmpxchg_relaxed(ptr, old, new)	SHIM_TRY_CMPXCHG(ptr, old, new, __ATOMIC_RELAXED)
#define try_cmpxchg_acquire(ptr, old, new)	SHIM_TRY_CMPXCHG(ptr, old, new, __ATOMIC_ACQUIRE)
#define try_cmpxchg_release(ptr, old, new)	SHIM_TRY_CMPXCHG(ptr, old, new, __ATOMIC_RELEASE)
#define cmpxchg64				cmpxchg
#define cmpxchg64_relaxed			cmpxchg_relaxed
#define cmpxchg64_release			cmpxchg_release

/* The operations of one atomic type that return a value, in one ordering. */
#define SHIM_ATOMIC_ORDERED(name, type, suffix, order)					\
static inline type name##_fetch_add##suffix(type i, name##_t *v)			\
{ return SHIM_RMW(fetch_add, &v->counter, i, order); }					\
static inline type name##_fetch_sub##suffix(type i, name##_t *v)			\
{ return SHIM_RMW(fetch_sub, &v->counter, i, order); }					\
static inline type name##_fetch_or##suffix(type i, name##_t *v)				\
{ return SHIM_RMW(fetch_or, &v->counter, i, order); }					\
static inline type name##_fetch_and##suffix(type i, name##_t *v)			\
{ return SHIM_RMW(fetch_and, &v->counter, i, order); }					\
static inline type name##_fetch_andnot##suffix(type i, name##_t *v)			\
{ return SHIM_RMW(fetch_and, &v->counter, ~i, order); }					\
static inline type name##_fetch_inc##suffix(name##_t *v)				\
{ return SHIM_RMW(fetch_add, &v->counter, 1, order); }					\
static inline type name##_add_return##suffix(type i, name##_t *v)			\
{ return SHIM_RMW(add_fetch, &v->counter, i, order); }					\
static inline type name##_sub_return##suffix(type i, name##_t *v)			\
{ return SHIM_RMW(sub_fetch, &v->counter, i, order); }					\
static inline type name##_inc_return##suffix(name##_t *v)				\
{ return SHIM_RMW(add_fetch, &v->counter, 1, order); }					\
static inline type name##_dec_return##suffix(name##_t *v)				\
{ return SHIM_RMW(sub_fetch, &v->counter, 1, order); }					\
static inline type name##_xchg##suffix(name##_t *v, type new)				\
{ return SHIM_RMW(exchange_n, &v->counter, new, order); }				\
static inline type name##_cmpxchg##suffix(name##_t *v, type old, type new)		\
{ return SHIM_CMPXCHG(&v->counter, old, new, order); }					\
static inline bool name##_try_cmpxchg##suffix(name##_t *v, type *old, type new)		\
{ return SHIM_TRY_CMPXCHG(&v->counter, old, new, order); }

#define SHIM_ATOMIC(name, type)								\
typedef struct { type counter; } name##_t;						\
SHIM_ATOMIC_ORDERED(name, type, /* fully ordered */, __ATOMIC_SEQ_CST)			\
SHIM_ATOMIC_ORDERED(name, type, _relaxed, __ATOMIC_RELAXED)				\
SHIM_ATOMIC_ORDERED(name, type, _acquire, __ATOMIC_ACQUIRE)				\
SHIM_ATOMIC_ORDERED(name, type, _release, __ATOMIC_RELEASE)				\
static inline type name##_read(const name##_t *v)					\
{ return READ_ONCE(v->counter); }							\
static inline type name##_read_acquire(const name##_t *v)				\
{ return __atomic_load_n(&v->counter, __ATOMIC_ACQUIRE); }				\
static inline void name##_set(name##_t *v, type i)					\
{ WRITE_ONCE(v->counter, i); }								\
static inline void name##_set_release(name##_t *v, type i)				\
{ __atomic_store_n(&v->counter, i, __ATOMIC_RELEASE); }					\
static inline void name##_add(type i, name##_t *v)					\
{ name##_fetch_add_relaxed(i, v); }							\
static inline void name##_sub(type i, name##_t *v)					\
{ name##_fetch_sub_relaxed(i, v); }							\
static inline void name##_or(type i, name##_t *v)					\
{ name##_fetch_or_relaxed(i, v); }							\
static inline void name##_and(type i, name##_t *v)					\
{ name##_fetch_and_relaxed(i, v); }							\
static inline void name##_andnot(type i, name##_t *v)					\
{ name##_fetch_and_relaxed(~i, v); }							\
static inline void name##_inc(name##_t *v)						\
{ name##_add(1, v); }									\
static inline void name##_dec(name##_t *v)						\
{ name##_sub(1, v); }									\
static inline bool name##_dec_and_test(name##_t *v)					\
{ return !name##_dec_return(v); }							\
static inline bool name##_sub_and_test(type i, name##_t *v)				\
{ return !name##_sub_return(i, v); }							\
static inline bool name##_add_unless(name##_t *v, type i, type unless)			\
{											\
	type old = name##_read(v);							\
											\
	while (old != unless && !name##_try_cmpxchg(v, &old, old + i))			\
		;									\
	return old != unless;								\
}											\
static inline bool name##_inc_not_zero(name##_t *v)					\
{ return name##_add_unless(v, 1, 0); }

SHIM_ATOMIC(atomic, int)
SHIM_ATOMIC(atomic64, s64)
SHIM_ATOMIC(atomic_long, long)

#define ATOMIC_INIT(i)		{ (i) }
#define ATOMIC64_INIT(i)	{ (i) }

#endif /* KGC_SHIM_ATOMIC_H */
