/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * Snapshots: the live objects of a heap and the references between them, as a stream of
 * words. This is a part of <linux/kgc.h>.
 */
#ifndef _UAPI_LINUX_KGC_SNAPSHOT_H
#define _UAPI_LINUX_KGC_SNAPSHOT_H

#include <linux/types.h>

/**
 * enum kgc_snapshot_flags - flags of &struct kgc_ioc_snapshot
 * @KGC_SNAPSHOT_OTHER: The heap is that of &kgc_ioc_snapshot.memory_fd, and the descriptor
 *	needs none. Only the module knows this flag.
 * @KGC_SNAPSHOT_WALK: For KGC_IOC_SNAPSHOT_BEGIN. The words are no records, but the addresses
 *	of the objects that the cycle has marked. An attached thread that reads them into its own
 *	stack may use them as it does any other local.
 */
enum kgc_snapshot_flags {
	KGC_SNAPSHOT_OTHER = 1 << 0,
	KGC_SNAPSHOT_WALK = 1 << 1,
};

/**
 * struct kgc_ioc_snapshot - the ioctls for snapshots
 * @size: sizeof(struct kgc_ioc_snapshot)
 * @flags: &enum kgc_snapshot_flags
 * @memory_fd: With %KGC_SNAPSHOT_OTHER, ``/proc/PID/mem`` open for reading. It takes the right
 *	to trace a process to open that, and so it proves the right.
 * @type: With %KGC_SNAPSHOT_WALK, the only type that is wanted, or 0 for all.
 * @ticket: Names the snapshot. Written by KGC_IOC_SNAPSHOT_BEGIN.
 * @words: For KGC_IOC_SNAPSHOT_READ, the address of an array of 64-bit words.
 * @count: Its length. The call writes how many it has filled, which is at least one.
 *
 * KGC_IOC_SNAPSHOT_BEGIN waits until the heap has no other snapshot under way, and asks for a
 * full cycle. KGC_IOC_SNAPSHOT_READ waits for the next words. The last word is 0, and no other
 * is. KGC_IOC_SNAPSHOT_CANCEL gives up before that.
 *
 * The cycle waits for the reader while its buffer is full. It drops the snapshot after five
 * seconds of that with ETIMEDOUT, or with ENOBUFS after a tenth of a second if the program is
 * waiting too.
 *
 * Other errors: ENOMEM, there was no memory for the roots. EIO,
 * the heap is damaged. ESTALE, @ticket names no snapshot that is under way or has just failed.
 * EBUSY, another thread is reading it. EBADF, @memory_fd is not such a file. ENODEV, its process
 * has no heap.
 */
struct kgc_ioc_snapshot {
	__u32 size;
	__u32 flags;
	__s32 memory_fd;
	__u32 type;
	__aligned_u64 ticket;
	__aligned_u64 words;
	__aligned_u64 count;
};

/**
 * DOC: snapshot records
 *
 * A record is a word with a kind in bits 0 to 3, a *place* in bits 4 to 41 and a *value* above.
 * A place names an object: it is the distance of its header from the heap's base, in words.
 * Nothing moves during a snapshot. Each object that is named has one %KGC_RECORD_OBJECT, earlier
 * or later. A reader skips the kinds that it does not know.
 */
#define KGC_RECORD_KIND_MASK	0xfULL
#define KGC_RECORD_PLACE_SHIFT	4
#define KGC_RECORD_PLACE_MASK	0x3fffffffffULL
#define KGC_RECORD_VALUE_SHIFT	42
#define KGC_RECORD_TYPE_BITS	16
#define KGC_RECORD_TEXT_BYTES	7

/**
 * enum kgc_record_kind - what a record says
 * @KGC_RECORD_END: There are no more.
 * @KGC_RECORD_WIDE: The next record's value is too large for it, and is bits 4 to 63 of this one.
 * @KGC_RECORD_OBJECT: An object. The value has its type in the low %KGC_RECORD_TYPE_BITS, and
 *	above them its size in words, with the header.
 * @KGC_RECORD_EDGE: The latest object refers to this one, from the word that the value numbers.
 * @KGC_RECORD_WEAK_EDGE: The same for a weak slot, or for the value of an ephemeron.
 * @KGC_RECORD_KEYED: It is the value of an ephemeron, whose key has the value as its place.
 * @KGC_RECORD_OWNED: It is held by a range, whose owner has the value as its place.
 * @KGC_RECORD_THREAD: It is held by the thread with that ID, or by a range that this has entered.
 * @KGC_RECORD_RANGE: It is held by the range with that number, or by some range if that is 0.
 * @KGC_RECORD_PIN: It is pinned.
 * @KGC_RECORD_VARIABLE: It is held by the KGC_ROOT() that was first set at that address.
 * @KGC_RECORD_QUEUE: It is in the finalization queue with that number.
 * @KGC_RECORD_TYPE: A type. The place is the size of an element of its tail. The value has its
 *	number in the low %KGC_RECORD_TYPE_BITS, and above them the size of its fixed part.
 * @KGC_RECORD_TEXT: Bits 8 to 63 are more of the latest type's text, from the lowest byte up.
 *	That is its name and then those of its fields, as in "0=left,8=right". Each of the two
 *	begins a record, and ends with at least one NUL.
 */
enum kgc_record_kind {
	KGC_RECORD_END = 0,
	KGC_RECORD_WIDE = 1,
	KGC_RECORD_OBJECT = 2,
	KGC_RECORD_EDGE = 3,
	KGC_RECORD_WEAK_EDGE = 4,
	KGC_RECORD_KEYED = 5,
	KGC_RECORD_OWNED = 6,
	KGC_RECORD_THREAD = 7,
	KGC_RECORD_RANGE = 8,
	KGC_RECORD_PIN = 9,
	KGC_RECORD_VARIABLE = 10,
	KGC_RECORD_QUEUE = 11,
	KGC_RECORD_TYPE = 12,
	KGC_RECORD_TEXT = 13,
};

#endif /* _UAPI_LINUX_KGC_SNAPSHOT_H */
