/* SPDX-License-Identifier: MIT */
/*
 * KGC_OPTIONS: a list of name or name=value that overrides the program's config.
 */
#ifndef KGC_OPTIONS_H
#define KGC_OPTIONS_H

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "../linux/kgc.h"
#include "compiler.h"

#define KGC__DEFAULT_STRESS	100
#define KGC__BLANKS		" \t\r\n"
/* Quotes reach the program from env files and unit files, which no shell has read. */
#define KGC__PADDING		"\"'" KGC__BLANKS
#define KGC__SEPARATORS		",;" KGC__PADDING
#define KGC__DIGITS		"0123456789"
#define KGC__MAX_SIGNAL		64
#define KGC__OPTION_NAMES \
	"max, min, soft, workers, fork, host, signal, stress, verify, log and no_idle_trim"

enum { KGC__WANTS_EITHER, KGC__WANTS_MODULE, KGC__WANTS_PROCESS };

/* What to ask of the host, and what decides on the host. */
struct kgc__options {
	struct kgc_ioc_init init;
	__u32 host;
	__u32 signal_number;
};

struct kgc__text {
	const char *start;
	size_t length;
};

/* Ignores case, whatever the locale. @lower is in lower case. */
static inline bool kgc__text_is(struct kgc__text text, const char *lower)
{
	size_t i;

	for (i = 0; i < text.length && lower[i]; i++) {
		char c = text.start[i];

		if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != lower[i])
			return false;
	}
	return i == text.length && !lower[i];
}

/* @choices ends with NULL. */
static inline bool kgc__text_in(struct kgc__text text, const char *const *choices)
{
	while (*choices && !kgc__text_is(text, *choices))
		choices++;
	return *choices;
}

/* Returns log2 of a unit such as K, MB, Mi or GiB, or -1. */
static inline int kgc__unit_shift(struct kgc__text unit)
{
	static const char *const names[][5] = {
		{ "b", "bytes", NULL, NULL, NULL }, { "k", "kb", "ki", "kib", NULL },
		{ "m", "mb", "mi", "mib", NULL }, { "g", "gb", "gi", "gib", NULL },
		{ "t", "tb", "ti", "tib", NULL }, { NULL, NULL, NULL, NULL, NULL },
	};
	int i;

	for (i = 0; names[i][0]; i++)
		if (kgc__text_in(unit, names[i]))
			return 10 * i;
	return -1;
}

/* Consumes the digits at the start of @text. Returns how many, or -1 if too many. */
static inline int kgc__take_digits(struct kgc__text *text, uint64_t *number)
{
	int count = 0;

	for (*number = 0; text->length && *text->start >= '0' && *text->start <= '9'; count++) {
		*number = *number * 10 + (uint64_t)(*text->start++ - '0');
		text->length--;
	}
	return count > 18 ? -1 : count;
}

/* The parsers return NULL, or what is wrong with the value. */
static inline const char *kgc__parse_size(struct kgc__text text, __u64 *bytes)
{
	uint64_t whole, fraction = 0, scale = 1;
	int digits = kgc__take_digits(&text, &whole);
	int places = 0;
	int shift = 0;

	if (text.length && *text.start == '.') {
		text.start++;
		text.length--;
		places = kgc__take_digits(&text, &fraction);
	}
	while (text.length && strchr(KGC__BLANKS, *text.start)) {
		text.start++;
		text.length--;
	}
	if (text.length)
		shift = kgc__unit_shift(text);
	if (digits < 0 || places < 0 || places > 6 || !(digits + places) || shift < 0)
		return "is not a size such as 512M or 0.5G";
	if (places == 3 && whole)
		return "is ambiguous: the point may separate thousands; use a smaller unit";
	if (!shift && (places || (whole && whole < (1 << 20))))
		return "is ambiguous: add a unit, as in 512M";
	while (places--)
		scale *= 10;
	*bytes = (whole << shift) + (fraction << shift) / scale;
	if (whole > KGC_MAX_HEAP_BYTES >> shift || *bytes > KGC_MAX_HEAP_BYTES)
		return "is above the limit of 256G";
	return NULL;
}

static inline const char *kgc__parse_count(struct kgc__text text, uint32_t most, __u32 *count)
{
	uint64_t number;

	if (kgc__take_digits(&text, &number) <= 0 || text.length)
		return "is not a whole number";
	if (number > most)
		return "is too large";
	*count = (uint32_t)number;
	return NULL;
}

static inline const char *kgc__parse_max(struct kgc__text text, struct kgc_ioc_init *init)
{
	const char *why;
	__u32 percent;

	if (text.length && text.start[text.length - 1] == '%') {
		text.length--;
		if (kgc__parse_count(text, 100, &percent) || !percent)
			return "is not a whole percentage from 1% to 100%";
		init->max_bytes = percent;
		init->flags |= KGC_INIT_MAX_PERCENT;
		return NULL;
	}
	init->flags &= ~(uint32_t)KGC_INIT_MAX_PERCENT;
	why = kgc__parse_size(text, &init->max_bytes);
	if (!why && init->max_bytes && init->max_bytes < KGC_MIN_HEAP_BYTES)
		return "is below the minimum of 4M";
	return why;
}

static inline const char *kgc__parse_fork(struct kgc__text text, __u32 *flags)
{
	*flags &= ~((uint32_t)KGC_INIT_FORK_COPY | KGC_INIT_FORK_SHARE);
	if (kgc__text_is(text, "copy"))
		*flags |= KGC_INIT_FORK_COPY;
	else if (kgc__text_is(text, "share"))
		*flags |= KGC_INIT_FORK_SHARE;
	else if (!kgc__text_is(text, "none"))
		return "is not copy, share or none";
	return NULL;
}

static inline const char *kgc__parse_host(struct kgc__text text, __u32 *host)
{
	if (kgc__text_is(text, "auto"))
		*host = KGC__WANTS_EITHER;
	else if (kgc__text_is(text, "module"))
		*host = KGC__WANTS_MODULE;
	else if (kgc__text_is(text, "process"))
		*host = KGC__WANTS_PROCESS;
	else
		return "is not one of auto, module and process";
	return NULL;
}

static inline const char *kgc__parse_switch(struct kgc__text text, uint32_t flag, __u32 *flags)
{
	static const char *const on[] = { "1", "on", "yes", "true", NULL };
	static const char *const off[] = { "0", "off", "no", "false", NULL };

	if (!text.start || kgc__text_in(text, on))
		*flags |= flag;
	else if (kgc__text_in(text, off))
		*flags &= ~flag;
	else
		return "is neither on nor off";
	return NULL;
}

static inline const char *kgc__parse_stress(struct kgc__text text, __u32 *interval)
{
	__u32 on = 0;

	if (!kgc__parse_count(text, UINT32_MAX, interval))
		return NULL;
	if (kgc__parse_switch(text, 1, &on))
		return "is not a number of allocations";
	*interval = on ? KGC__DEFAULT_STRESS : 0;
	return NULL;
}

/* @value has no start if there was no equals sign. */
static inline const char *kgc__apply_option(struct kgc__text name, struct kgc__text value,
					    struct kgc__options *options)
{
	struct kgc_ioc_init *init = &options->init;
	static const char *const max[] = { "max", "max_bytes", "max-bytes", NULL };
	static const char *const min[] = { "min", "min_bytes", "min-bytes", NULL };
	static const char *const no_trim[] = { "no_idle_trim", "no-idle-trim", NULL };
	static const char *const soft[] = { "soft", "soft_limit", "soft-limit", NULL };
	/* Children inherit the variable, and may have been built before an option existed. */
	bool optional = name.length && *name.start == '?';

	name.start += optional;
	name.length -= optional;
	if (kgc__text_in(name, max))
		return kgc__parse_max(value, init);
	if (kgc__text_in(name, min))
		return kgc__parse_size(value, &init->min_bytes);
	if (kgc__text_in(name, soft))
		return kgc__parse_size(value, &init->soft_limit);
	if (kgc__text_is(name, "workers"))
		return kgc__parse_count(value, KGC_MAX_WORKERS, &init->workers);
	if (kgc__text_is(name, "stress"))
		return kgc__parse_stress(value, &init->stress);
	if (kgc__text_is(name, "verify"))
		return kgc__parse_switch(value, KGC_INIT_VERIFY, &init->flags);
	if (kgc__text_is(name, "log"))
		return kgc__parse_switch(value, KGC_INIT_LOG, &init->flags);
	if (kgc__text_in(name, no_trim))
		return kgc__parse_switch(value, KGC_INIT_NO_IDLE_TRIM, &init->flags);
	if (kgc__text_is(name, "fork"))
		return kgc__parse_fork(value, &init->flags);
	if (kgc__text_is(name, "host"))
		return kgc__parse_host(value, &options->host);
	if (kgc__text_is(name, "signal"))
		return kgc__parse_count(value, KGC__MAX_SIGNAL, &options->signal_number);
	if (optional)
		return NULL;
	return "is not one of " KGC__OPTION_NAMES;
}

/*
 * A value ends at a separator, with two exceptions. A unit may follow a blank.
 * A comma between digits is taken in, so that 1,5G is refused and not read as 1.
 */
static inline size_t kgc__value_length(const char *value)
{
	size_t length = strcspn(value, KGC__SEPARATORS);
	struct kgc__text unit;

	while (length && value[length] == ',' && strspn(value + length + 1, KGC__DIGITS))
		length += 1 + strcspn(value + length + 1, KGC__SEPARATORS);
	unit.start = value + length + strspn(value + length, KGC__BLANKS);
	unit.length = strcspn(unit.start, KGC__SEPARATORS);
	return kgc__unit_shift(unit) < 0 ? length : (size_t)(unit.start - value) + unit.length;
}

static inline void kgc__print_bad_option(const char *start, const char *end, const char *why)
{
	char shown[81];
	size_t i;

	for (i = 0; i < sizeof(shown) - 1 && start + i < end; i++)
		shown[i] = start[i] >= ' ' && start[i] <= '~' ? start[i] : '?';
	shown[i] = '\0';
	fprintf(stderr, "kgc: KGC_OPTIONS: \"%s\" %s\n", shown, why);
}

/* Returns 0, or prints what is wrong and returns -EINVAL. */
KGC__COLD int kgc__parse_options(const char *text, struct kgc__options *options)
{
	while (*(text += strspn(text, KGC__SEPARATORS))) {
		struct kgc__text name = { text, strcspn(text, "=" KGC__SEPARATORS) };
		struct kgc__text value = { NULL, 0 };
		const char *next = text + name.length;
		const char *why;

		text = next;
		next += strspn(next, KGC__BLANKS);
		if (*next == '=') {
			value.start = next + 1 + strspn(next + 1, KGC__PADDING);
			value.length = kgc__value_length(value.start);
			text = value.start + value.length;
		}
		why = kgc__apply_option(name, value, options);
		if (why) {
			kgc__print_bad_option(name.start, text, why);
			return -EINVAL;
		}
	}
	return 0;
}

#endif /* KGC_OPTIONS_H */
