/* SPDX-License-Identifier: MIT */
/*
 * Slots with the syntax of a pointer.
 */
#ifndef KGC_REF_HPP
#define KGC_REF_HPP

#include <functional>

#include "local.hpp"
#include "pointer.hpp"

namespace kgc {
namespace detail {

/* Asks for a ref that is known to be a local; see draft.hpp. */
struct in_draft {};

template <typename T, typename U> T *whole_object(U *object) noexcept
{
	if (KGC__UNLIKELY(offset_in_object<T>(object)))
		misuse("a kgc::ref got a base that does not start its object;",
		       "declare it as a kgc::base_ref");
	return object;
}

} /* namespace detail */

/*
 * A KGC_REF(T) that is used like a T *. It is a member of a heap object, or a local.
 *
 * Even a constructor goes through the barrier. Its memory may have held another ref, as in a
 * std::optional, and the marker has to hear of what that one led to.
 */
template <typename T> class ref : public detail::pointer<ref<T>, T> {
public:
	ref() noexcept { set(nullptr); }
	ref(T *object) noexcept { *this = object; }
	ref(const ref &other) noexcept { set(other.get()); }
	ref(detail::in_draft, T *object) noexcept : kgc__target(object) {}

	template <typename U, typename = detail::if_converts<U, T>>
	ref(U *object) noexcept { *this = object; }

	template <typename Other, typename U, typename = detail::if_converts<U, T>>
	ref(const detail::pointer<Other, U> &other) noexcept { *this = other; }

	ref &operator=(const ref &other) noexcept { return set(other.get()); }
	ref &operator=(T *object) noexcept { return operator=<T>(object); }

	template <typename U, typename = detail::if_converts<U, T>>
	ref &operator=(U *object) noexcept { return set(detail::whole_object<T>(object)); }

	template <typename Other, typename U, typename = detail::if_converts<U, T>>
	ref &operator=(const detail::pointer<Other, U> &other) noexcept
	{
		return *this = other.operator->();
	}

	T *get() const noexcept { return static_cast<T *>(kgc__load(KGC__REF(this))); }
	const void *object() const noexcept { return get(); }

	/* The members of a KGC_REF(), so that kgc_cas() and the other helpers take a ref too. */
	union {
		T *kgc__target;
		char kgc__kind[KGC_SLOT_REF];
	};

private:
	ref &set(const void *start) noexcept
	{
		detail::store(KGC__REF(this), start);
		return *this;
	}
};

/*
 * A ref to a base class that may lie anywhere in its object. A slot holds only an object's
 * start, so the distance takes a second word, and the two do not change in one step.
 */
template <typename T> class base_ref : public detail::pointer<base_ref<T>, T> {
public:
	base_ref() noexcept = default;
	base_ref(T *part) noexcept : base_ref(part, detail::offset_in_object<T>(part)) {}

	template <typename U, typename = detail::if_converts<U, T>>
	base_ref(U *part) noexcept : base_ref(part, detail::offset_in_object<T>(part)) {}

	template <typename Other, typename U, typename = detail::if_converts<U, T>>
	base_ref(const detail::pointer<Other, U> &other) noexcept :
		base_ref(other.operator->(),
			 detail::offset_from<T>(static_cast<const Other &>(other))) {}

	T *get() const noexcept { return detail::part_at<T>(start, offset); }
	const void *object() const noexcept { return start; }

private:
	base_ref(T *part, std::ptrdiff_t distance) noexcept :
		start(detail::part_at<const void>(part, -distance)), offset(distance) {}

	ref<const void> start;
	std::ptrdiff_t offset = 0;
};

} /* namespace kgc */

template <typename T> struct kgc__kind_of<kgc::ref<T>> : kgc__kind_of<KGC_REF(T)> {};

/* Its second word is no slot, so an array of them is not a run of slots. */
template <typename T> struct kgc__kind_of<kgc::base_ref<T>> : kgc__kind_of<KGC_REF(T)> {};
template <typename T> struct kgc__words_in<kgc::base_ref<T>> : kgc__words_in<KGC_REF(T)> {};
template <typename T, size_t n> struct kgc__kind_of<kgc::base_ref<T>[n]> : kgc__kind_of<void> {};

template <typename T> struct std::hash<kgc::ref<T>> : kgc::detail::identity_hash<kgc::ref<T>> {};
template <typename T>
struct std::hash<kgc::base_ref<T>> : kgc::detail::identity_hash<kgc::base_ref<T>> {};

#endif /* KGC_REF_HPP */
