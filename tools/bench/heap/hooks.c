// SPDX-License-Identifier: GPL-2.0
/*
 * What an allocator does where it has nothing to do.
 */
#include "heap.h"

__attribute__((weak)) void heap_create(size_t limit) {}
__attribute__((weak)) void heap_enter_thread(void) {}
__attribute__((weak)) void heap_leave_thread(void) {}
__attribute__((weak)) void heap_share(void *object) {}
__attribute__((weak)) void heap_start_counting(void) {}
__attribute__((weak)) void heap_sample(void) {}
__attribute__((weak)) void heap_report_counters(void) {}
