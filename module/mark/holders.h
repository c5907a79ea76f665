/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Who holds each root, for a survey. The driver learns that while it has locks that threads
 * need, and so cannot wait for a reader. It keeps a list, which it streams later.
 */
#ifndef KGC_MARK_HOLDERS_H
#define KGC_MARK_HOLDERS_H

#include "mark/queues.h"
#include "mark/stream.h"
#include "mutator/roots.h"

/**
 * struct kgc_holders - the list. It is for the driver alone.
 * @threads: Those that the sources of roots name.
 * @thread_ids: Their IDs by their numbers, or 0.
 * @list: Pairs of words: an object's offset, and a record's kind with its value above.
 * @last: The latest pair, since a stack often has one pointer many times.
 * @source: That of the root which is being visited; see mutator/roots.h.
 * @overflowed: Some pair found no room.
 */
struct kgc_holders {
	struct kgc_threads *threads;
	int *thread_ids;
	struct kgc_worklist list;
	u64 last[2];
	u32 source;
	bool overflowed;
};

void kgc_holders_init(struct kgc_holders *holders, struct kgc_threads *threads);
void kgc_holders_forget(struct kgc_holders *holders);

/* After the handshake that takes the roots, and before they are added. */
void kgc_holders_name_threads(struct kgc_holders *holders);

/* For a root from @holders->source. */
void kgc_holders_add_root(struct kgc_holders *holders, unsigned long object);
void kgc_holders_add_owned(struct kgc_holders *holders, unsigned long object, unsigned long owner);

/* After marking: writes the records of the list, the queues and the pins. */
void kgc_holders_write(struct kgc_holders *holders, struct kgc_queues *queues,
		       struct kgc_roots *roots, struct kgc_pen *pen);

#endif /* KGC_MARK_HOLDERS_H */
