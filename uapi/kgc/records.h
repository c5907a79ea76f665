/* SPDX-License-Identifier: MIT */
/*
 * Taking the records of a snapshot from the collector, and decoding them.
 */
#ifndef KGC_RECORDS_H
#define KGC_RECORDS_H

#include "../linux/kgc.h"
#include "table.h"

/* The collector hands over no more than this in one read. */
#define KGC__READ_WORDS		32768

/* Makes an ioctl for snapshots, and returns 0 or a negative errno. */
typedef int kgc__snapshot_call(void *context, unsigned long request, struct kgc_ioc_snapshot *arg);

/* Adds all of a snapshot's @words. It does nothing else meanwhile, since the cycle is waiting. */
static inline int kgc__read_records(struct kgc__vector *words, kgc__snapshot_call *call,
				    void *context)
{
	struct kgc_ioc_snapshot arg = KGC__ZERO;
	int err = call(context, KGC_IOC_SNAPSHOT_BEGIN, &arg);

	if (err)
		return err;
	do {
		arg.words = kgc__address(kgc__vector_room(words, sizeof(uint64_t),
							  KGC__READ_WORDS));
		arg.count = KGC__READ_WORDS;
		err = arg.words ? call(context, KGC_IOC_SNAPSHOT_READ, &arg) : -ENOMEM;
		if (err) {
			call(context, KGC_IOC_SNAPSHOT_CANCEL, &arg);
			return err;
		}
		words->count += arg.count;
	} while (KGC__ITEMS(uint64_t, *words)[words->count - 1]);
	return 0;
}

struct kgc__record {
	uint32_t kind;
	uint64_t place;
	uint64_t value;
};

/* Decodes the record at *@at and steps past it. Returns false at the end. */
KGC__FAST bool kgc__next_record(const uint64_t **at, struct kgc__record *record)
{
	uint64_t word = *(*at)++;

	record->value = word >> KGC_RECORD_VALUE_SHIFT;
	if (KGC__UNLIKELY((word & KGC_RECORD_KIND_MASK) == KGC_RECORD_WIDE)) {
		record->value = word >> KGC_RECORD_PLACE_SHIFT;
		word = *(*at)++;
	}
	record->kind = (uint32_t)(word & KGC_RECORD_KIND_MASK);
	record->place = word >> KGC_RECORD_PLACE_SHIFT & KGC_RECORD_PLACE_MASK;
	return word;
}

/* Adds to @text the string whose records are at *@at, with its NUL, and steps past them. */
static inline int kgc__next_text(const uint64_t **at, struct kgc__vector *text)
{
	char c = 1;
	int i, err = 0;

	while (c && !err) {
		uint64_t word = **at;

		if ((word & KGC_RECORD_KIND_MASK) != KGC_RECORD_TEXT)
			return -EIO;
		++*at;
		for (i = 1; i <= KGC_RECORD_TEXT_BYTES && c && !err; i++) {
			c = (char)(word >> 8 * i);
			err = kgc__vector_add(text, 1, &c, 1);
		}
	}
	return err;
}

#endif /* KGC_RECORDS_H */
