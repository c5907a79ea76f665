/* SPDX-License-Identifier: MIT */
/*
 * KGC__RUNS(T, x, fields...) expands to "KGC__RUN(T, field)," for each of up to
 * 31 fields. It ignores x, which is there because C11 forbids an empty list.
 */
#ifndef KGC_SLOT_LIST_H
#define KGC_SLOT_LIST_H

#define KGC__RUNS_1(T, x)
#define KGC__RUNS_2(T, x, f)		KGC__RUN(T, f),
#define KGC__RUNS_3(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_2(T, x, __VA_ARGS__)
#define KGC__RUNS_4(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_3(T, x, __VA_ARGS__)
#define KGC__RUNS_5(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_4(T, x, __VA_ARGS__)
#define KGC__RUNS_6(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_5(T, x, __VA_ARGS__)
#define KGC__RUNS_7(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_6(T, x, __VA_ARGS__)
#define KGC__RUNS_8(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_7(T, x, __VA_ARGS__)
#define KGC__RUNS_9(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_8(T, x, __VA_ARGS__)
#define KGC__RUNS_10(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_9(T, x, __VA_ARGS__)
#define KGC__RUNS_11(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_10(T, x, __VA_ARGS__)
#define KGC__RUNS_12(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_11(T, x, __VA_ARGS__)
#define KGC__RUNS_13(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_12(T, x, __VA_ARGS__)
#define KGC__RUNS_14(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_13(T, x, __VA_ARGS__)
#define KGC__RUNS_15(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_14(T, x, __VA_ARGS__)
#define KGC__RUNS_16(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_15(T, x, __VA_ARGS__)
#define KGC__RUNS_17(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_16(T, x, __VA_ARGS__)
#define KGC__RUNS_18(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_17(T, x, __VA_ARGS__)
#define KGC__RUNS_19(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_18(T, x, __VA_ARGS__)
#define KGC__RUNS_20(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_19(T, x, __VA_ARGS__)
#define KGC__RUNS_21(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_20(T, x, __VA_ARGS__)
#define KGC__RUNS_22(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_21(T, x, __VA_ARGS__)
#define KGC__RUNS_23(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_22(T, x, __VA_ARGS__)
#define KGC__RUNS_24(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_23(T, x, __VA_ARGS__)
#define KGC__RUNS_25(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_24(T, x, __VA_ARGS__)
#define KGC__RUNS_26(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_25(T, x, __VA_ARGS__)
#define KGC__RUNS_27(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_26(T, x, __VA_ARGS__)
#define KGC__RUNS_28(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_27(T, x, __VA_ARGS__)
#define KGC__RUNS_29(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_28(T, x, __VA_ARGS__)
#define KGC__RUNS_30(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_29(T, x, __VA_ARGS__)
#define KGC__RUNS_31(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_30(T, x, __VA_ARGS__)
#define KGC__RUNS_32(T, x, f, ...)	KGC__RUN(T, f), KGC__RUNS_31(T, x, __VA_ARGS__)

#define KGC__33RD(a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14, a15, a16, a17, \
		  a18, a19, a20, a21, a22, a23, a24, a25, a26, a27, a28, a29, a30, a31, a32, n, \
		  ...) KGC__RUNS_##n
#define KGC__RUNS(T, ...) \
	KGC__33RD(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, \
		  16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)(T, __VA_ARGS__)

#endif /* KGC_SLOT_LIST_H */
