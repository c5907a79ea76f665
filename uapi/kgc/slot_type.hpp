/* SPDX-License-Identifier: MIT */
/*
 * The slot types of type.h, in C++.
 */
#ifndef KGC_SLOT_TYPE_HPP
#define KGC_SLOT_TYPE_HPP

extern "C++" {
#include <type_traits>

/* A constructor that does not mention a slot leaves it as the allocator did, which is null. */
template <typename T, int kind> union kgc__slot {
	T *kgc__target;
	char kgc__kind[kind];

	kgc__slot() = default;
	kgc__slot(const kgc__slot &other) = delete;
	kgc__slot &operator=(const kgc__slot &other) = delete;
};

/*
 * Whether the collector may move a T as bytes. Slots make a class's copy non-trivial or delete
 * it, so that proves nothing. What does show is a destructor, or a copy that may throw, which
 * the compiler never writes for slots and plain data.
 */
template <typename T> struct kgc__is_movable {
	static constexpr bool value = std::is_trivially_destructible<T>::value &&
				      (std::is_nothrow_move_constructible<T>::value ||
				       !std::is_move_constructible<T>::value);
};

template <typename T> struct kgc__kind_of {
	static constexpr uint32_t kind = 0;
};

template <typename T, int k> struct kgc__kind_of<kgc__slot<T, k> > {
	static constexpr uint32_t kind = k;
};

template <typename T, size_t n> struct kgc__kind_of<T[n]> : kgc__kind_of<T> {};

template <typename T> struct kgc__words_in {
	static constexpr uint32_t words = sizeof(T) / sizeof(uint64_t);
};

template <typename T> struct kgc__slot_kind : kgc__kind_of<T> {
	static_assert(kgc__kind_of<T>::kind != 0,
		      "a field named as a slot is not a KGC_REF, KGC_WEAK, KGC_VALUE or kgc::ref");
};
}

#define KGC__SLOT(T, kind)	kgc__slot<T, kind>
#define KGC__KIND_OR_0(field)	(kgc__kind_of<__typeof__(field)>::kind)
#define KGC__KIND(field)	(kgc__slot_kind<__typeof__(field)>::kind)
#define KGC__WORDS(field)	(kgc__words_in<__typeof__(field)>::words)
#define KGC__IMPLIED_FLAGS(T)	(kgc__is_movable<T>::value ? 0 : (uint32_t)KGC_TYPE_IMMOBILE)
#define KGC__NOTE_STRUCT(name, T)	static_assert(true, "")

/* Both compilers give the offset in any class, and refuse one that is in a virtual base. */
#define KGC__WITH_OFFSETS(...) \
	_Pragma("GCC diagnostic push") \
	_Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"") \
	__VA_ARGS__ \
	_Pragma("GCC diagnostic pop")

#endif /* KGC_SLOT_TYPE_HPP */
