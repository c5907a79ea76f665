/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Errors and assertions. A warning ends the process, as it ends a test guest.
 */
#ifndef KGC_SHIM_BUG_H
#define KGC_SHIM_BUG_H

#include <linux/errno.h>

#include "compiler.h"

#define MAX_ERRNO	4095
#define ERESTARTSYS	512
#define ERESTARTNOINTR	513

#define IS_ERR_VALUE(x)		unlikely((unsigned long)(x) >= (unsigned long)-MAX_ERRNO)
#define IS_ERR(ptr)		IS_ERR_VALUE(ptr)
#define ERR_PTR(err)		((void *)(long)(err))
#define ERR_CAST(ptr)		((void *)(ptr))
#define PTR_ERR(ptr)		((long)(ptr))

static inline bool IS_ERR_OR_NULL(const void *ptr)
{
	return !ptr || IS_ERR(ptr);
}

static inline int PTR_ERR_OR_ZERO(const void *ptr)
{
	return IS_ERR(ptr) ? PTR_ERR(ptr) : 0;
}

__noreturn __cold void shim_warn(const char *file, int line, const char *condition);

#define WARN_ON(condition) \
	(unlikely(condition) ? (shim_warn(__FILE__, __LINE__, #condition), true) : false)
#define WARN_ON_ONCE(condition)		({ WARN_ON(condition); })
#define WARN_ONCE(condition, ...)	WARN_ON_ONCE(condition)

#undef static_assert
#define static_assert(condition, ...)	_Static_assert(condition, #condition)
#define BUILD_BUG_ON(condition)		_Static_assert(!(condition), #condition)

#endif /* KGC_SHIM_BUG_H */
