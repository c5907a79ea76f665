/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the fuzzers share.
 */
#ifndef KGC_FUZZ_H
#define KGC_FUZZ_H

#include <linux/kgc.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "native.h"

#define REQUIRE(condition) \
	((condition) ? (void)0 : \
	 (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Each fuzzer's entry point, under the name that libFuzzer calls. */
int fuzz_one(const uint8_t *bytes, size_t size) __asm__("LLVMFuzzerTestOneInput");

/* Makes and maps the process's heap. Returns its descriptor, or a negative errno. */
int open_heap(struct kgc_ioc_init init);
/* Maps one that has been inherited. Returns 0. */
int map_heap(int fd, const struct kgc_ioc_init *init);
/* Ends it, with calls still inside if there are any. */
void end_heap(void);
/* Frees it, once none is. */
void close_heap(int fd);

#endif /* KGC_FUZZ_H */
