// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>

void *memchr_inv(const void *start, int byte, size_t bytes)
{
	const u8 *at = start, *end = at + bytes;
	u64 word, pattern = (u8)byte * 0x0101010101010101ULL;

	for (; (size_t)(end - at) >= sizeof(word); at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		if (word != pattern)
			break;
	}
	while (at < end && *at == (u8)byte)
		at++;
	return at < end ? (void *)at : NULL;
}

ssize_t strscpy(char *to, const char *from, size_t size)
{
	size_t length = strnlen(from, size);

	if (size) {
		memcpy(to, from, min(length, size - 1));
		to[min(length, size - 1)] = '\0';
	}
	return length < size ? (ssize_t)length : -E2BIG;
}

int vscnprintf(char *to, size_t size, const char *format, va_list args)
{
	size_t length = vsnprintf(to, size, format, args);

	return size ? min(length, size - 1) : 0;
}

int scnprintf(char *to, size_t size, const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = vscnprintf(to, size, format, args);
	va_end(args);
	return length;
}

void sort(void *base, size_t count, size_t size, int (*compare)(const void *a, const void *b),
	  void (*swap)(void *a, void *b, int size))
{
	WARN_ON(swap);
	if (count)
		qsort(base, count, size, compare);
}
