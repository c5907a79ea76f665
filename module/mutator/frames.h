/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Reading a few words from the owner's memory, such as the frame of a signal handler.
 */
#ifndef KGC_MUTATOR_FRAMES_H
#define KGC_MUTATOR_FRAMES_H

#include "os/context.h"
#include "os/owner.h"

/* A buffer that is large enough for a scan, and how many words are in it. */
struct kgc_word_reader {
	u64 *words;
	size_t count;
};

/* Takes a &struct kgc_word_reader. */
kgc_words_fn kgc_append_words;

/* Copies from the owner's aligned @address. Returns how many words there were, or an error. */
int kgc_read_words(struct kgc_process *process, u64 address, u64 *words, size_t count);

/*
 * Reads the signal frame whose magic number lies at @magic_address. Returns 1, 0 if what
 * is there is no frame, or a negative errno.
 */
int kgc_signal_frame_read(struct kgc_process *process, u64 magic_address,
			  u64 frame[KGC_FRAME_WORDS]);

#endif /* KGC_MUTATOR_FRAMES_H */
