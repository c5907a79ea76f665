/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the sanitizers cannot work out for themselves. The Makefile defines
 * KGC_TSAN or KGC_ASAN even for the files that it leaves uninstrumented.
 */
#ifndef KGC_SHIM_SANITIZER_H
#define KGC_SHIM_SANITIZER_H

#ifdef KGC_TSAN

void tsan_acquire(void *object) __asm__("__tsan_acquire");
void tsan_release(void *object) __asm__("__tsan_release");
void tsan_ignore_begin(const char *file, int line) __asm__("AnnotateIgnoreReadsBegin");
void tsan_ignore_end(const char *file, int line) __asm__("AnnotateIgnoreReadsEnd");
void tsan_allow_races(const char *file, int line, void *start, unsigned long size,
		      const char *why) __asm__("AnnotateBenignRaceSized");

#else

#define tsan_acquire(object)				((void)(object))
#define tsan_release(object)				((void)(object))
#define tsan_ignore_begin(file, line)			((void)0)
#define tsan_ignore_end(file, line)			((void)0)
#define tsan_allow_races(file, line, start, size, why)	((void)0)

#endif

#ifdef KGC_ASAN

void asan_switch_begin(void **save, const void *bottom, unsigned long size)
	__asm__("__sanitizer_start_switch_fiber");
void asan_switch_end(void *saved, const void **old_bottom, unsigned long *old_size)
	__asm__("__sanitizer_finish_switch_fiber");

#else

#define asan_switch_begin(save, bottom, size)		((void)(save))
#define asan_switch_end(saved, old_bottom, old_size)	((void)(saved))

#endif

#endif /* KGC_SHIM_SANITIZER_H */
