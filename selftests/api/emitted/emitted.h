/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The emitted sequences, as C calls them.
 */
#ifndef SELFTESTS_EMITTED_H
#define SELFTESTS_EMITTED_H

#include <kgc.h>

void *emitted_load(struct kgc_thread_block *block, const void *slot);
void emitted_store(struct kgc_thread_block *block, void *slot, void *object);
void *emitted_new(struct kgc_thread_block *block, const struct kgc_type *type, uint64_t header);

#endif /* SELFTESTS_EMITTED_H */
