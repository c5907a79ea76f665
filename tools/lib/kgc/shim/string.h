/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Strings, sorting, and copies to and from the program.
 */
#ifndef KGC_SHIM_STRING_H
#define KGC_SHIM_STRING_H

#include "compiler.h"

void *memcpy(void *to, const void *from, size_t bytes);
void *memmove(void *to, const void *from, size_t bytes);
void *memset(void *to, int byte, size_t bytes);
void *memchr(const void *start, int byte, size_t bytes);
int memcmp(const void *a, const void *b, size_t bytes);
int strcmp(const char *a, const char *b);
int strncmp(const char *a, const char *b, size_t bytes);
size_t strlen(const char *string);
size_t strnlen(const char *string, size_t bytes);
int snprintf(char *to, size_t size, const char *format, ...);
int vsnprintf(char *to, size_t size, const char *format, va_list args);

void *memchr_inv(const void *start, int byte, size_t bytes);
ssize_t strscpy(char *to, const char *from, size_t size);
__printf(3, 0) int vscnprintf(char *to, size_t size, const char *format, va_list args);
__printf(3, 4) int scnprintf(char *to, size_t size, const char *format, ...);

/* Elements are swapped bytewise: @swap must be NULL. */
void sort(void *base, size_t count, size_t size, int (*compare)(const void *a, const void *b),
	  void (*swap)(void *a, void *b, int size));

#define u64_to_user_ptr(address)	((void __user *)(uintptr_t)(address))

unsigned long copy_from_user(void *to, const void __user *from, unsigned long bytes);
unsigned long copy_to_user(void __user *to, const void *from, unsigned long bytes);
int check_zeroed_user(const void __user *from, size_t bytes);
int copy_struct_from_user(void *to, size_t size, const void __user *from, size_t user_size);

#define get_user(x, ptr) ({							\
	typeof(*(ptr) + 0) got__ = 0;						\
	int err__ = copy_from_user(&got__, ptr, sizeof(*(ptr))) ? -EFAULT : 0;	\
	(x) = got__;								\
	err__;									\
})
#define put_user(x, ptr) \
	({ typeof(*(ptr)) put__ = (x); copy_to_user(ptr, &put__, sizeof(put__)) ? -EFAULT : 0; })

#endif /* KGC_SHIM_STRING_H */
