/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Standing in front of the C library's functions.
 */
#ifndef KGC_NATIVE_INTERPOSE_H
#define KGC_NATIVE_INTERPOSE_H

#include <dlfcn.h>
#include <errno.h>

/*
 * Defines wrap_NAME(), exported as NAME. Its prototype need only match the
 * library's in the registers that it uses.
 */
#define EXPORT(type, name, ...)								\
	__attribute__((visibility("default"))) type wrap_##name(__VA_ARGS__) __asm__(#name); \
	type wrap_##name(__VA_ARGS__)

/* The same, for one that calls NEXT(NAME). */
#define INTERPOSE(type, name, ...)	static void *next_##name; EXPORT(type, name, __VA_ARGS__)

static inline void *find_next(void **cache, const char *name)
{
	void *function = READ_ONCE(*cache);

	if (unlikely(!function)) {
		function = dlsym(RTLD_NEXT, name);
		/* An older C library lacks some, which the program must not hear of. */
		if (!function)
			dlerror();
		WRITE_ONCE(*cache, function);
	}
	return function;
}

/* The function that wrap_NAME() hides. */
#define NEXT(name)	((typeof(&wrap_##name))find_next(&next_##name, #name))

/* Looks it up early, for one that a signal handler may call: dlsym() takes locks. */
#define RESOLVE_EARLY(name) \
	static __attribute__((constructor)) void resolve_##name(void) { (void)NEXT(name); }

static inline long set_errno(long result)
{
	if (!IS_ERR_VALUE(result))
		return result;
	errno = -result;
	return -1;
}

#endif /* KGC_NATIVE_INTERPOSE_H */
