/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The part of the kernel's API that the collector uses, for user space.
 *
 * The Makefile includes this ahead of every file, and generates an empty header
 * for each <linux/...> that the module names. Nothing here includes the C
 * library's headers, whose names the module is free to use for itself.
 */
#ifndef KGC_SHIM_KERNEL_H
#define KGC_SHIM_KERNEL_H

#include "atomic.h"
#include "bitops.h"
#include "bug.h"
#include "compiler.h"
#include "hash.h"
#include "list.h"
#include "lock.h"
#include "math.h"
#include "sched.h"
#include "slab.h"
#include "string.h"
#include "types.h"
#include "wait.h"
#include "xarray.h"

#endif /* KGC_SHIM_KERNEL_H */
