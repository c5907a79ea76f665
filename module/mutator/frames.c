// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "heap/object.h"
#include "mutator/frames.h"

void kgc_append_words(void *arg, u64 address, const u64 *words, size_t count)
{
	struct kgc_word_reader *reader = arg;

	while (count--)
		reader->words[reader->count++] = READ_ONCE(*words++);
}

int kgc_read_words(struct kgc_process *process, u64 address, u64 *words, size_t count)
{
	struct kgc_word_reader reader = { words };
	u64 end = address + count * KGC_WORD_BYTES;

	return kgc_process_scan(process, address, end, KGC_SCAN_READABLE, kgc_append_words,
				&reader) ?:
	       reader.count;
}

int kgc_signal_frame_read(struct kgc_process *process, u64 magic_address,
			  u64 frame[KGC_FRAME_WORDS])
{
	int got = kgc_read_words(process, magic_address - KGC_FRAME_MAGIC_AT, frame,
				 KGC_FRAME_WORDS);

	return got < 0 ? got : got == KGC_FRAME_WORDS && kgc_is_signal_frame(frame, magic_address);
}
