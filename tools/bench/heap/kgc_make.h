/* SPDX-License-Identifier: GPL-2.0 */
#include "kgc.h"

#define heap_try_make		KGC_MAKE
