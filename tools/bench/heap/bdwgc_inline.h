/* SPDX-License-Identifier: GPL-2.0 */
#define BDWGC_INLINE
#include "bdwgc.h"
