/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For allocators without barriers: a slot is a pointer, and a type is its size.
 */
#ifndef BENCH_HEAP_PLAIN_H
#define BENCH_HEAP_PLAIN_H

#include <stddef.h>

#define HEAP_REF(T)			__typeof__(__typeof__(T) *)
#define HEAP_DEFINE_TYPE(name, T, ...)	static const size_t name = sizeof(T)
#define heap_load(slot)			(*(slot))
#define heap_store(slot, object)	((void)(*(slot) = (object)))

#endif
