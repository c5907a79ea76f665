/* SPDX-License-Identifier: GPL-2.0 */
#ifndef BENCH_HEAP_KGC_H
#define BENCH_HEAP_KGC_H

#include <kgc.h>

#define HEAP_REF		KGC_REF
#define HEAP_DEFINE_TYPE	KGC_DEFINE_TYPE
#define HEAP_IS_MANUAL		0
#define heap_free(object)	((void)(object))
#define heap_load		kgc_load
#define heap_store		kgc_store
#define heap_try_new		kgc_new
#define heap_try_refs		kgc_new_refs
#define heap_try_bytes		kgc_new_bytes

struct kgc_stats heap_stats(void);

#endif
