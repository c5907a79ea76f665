/* SPDX-License-Identifier: MIT */
/*
 * The slot types of type.h, in C++.
 */
#ifndef KGC_SLOT_TYPE_HPP
#define KGC_SLOT_TYPE_HPP

extern "C++" {
template <typename T, int kind> union kgc__slot {
	T *const kgc__target;
	const char kgc__kind[kind];

	kgc__slot(const kgc__slot &other) = delete;
};

template <typename T> struct kgc__kind_of {
	static constexpr uint32_t kind = 0;
};

template <typename T, int k> struct kgc__kind_of<kgc__slot<T, k> > {
	static constexpr uint32_t kind = k;
};

template <typename T, size_t n> struct kgc__kind_of<T[n]> : kgc__kind_of<T> {};

template <uint32_t k> struct kgc__slot_kind {
	static_assert(k, "a field named as a slot is not a KGC_REF, KGC_WEAK or KGC_VALUE");
	static constexpr uint32_t kind = k;
};
}

#define KGC__SLOT(T, kind)	kgc__slot<T, kind>
#define KGC__KIND_OR_0(field)	(kgc__kind_of<__typeof__(field)>::kind)
#define KGC__KIND(field)	(kgc__slot_kind<KGC__KIND_OR_0(field)>::kind)

#endif /* KGC_SLOT_TYPE_HPP */
