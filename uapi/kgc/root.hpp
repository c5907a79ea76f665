/* SPDX-License-Identifier: MIT */
/*
 * KGC_ROOT() with the syntax of a pointer, and a destructor.
 */
#ifndef KGC_ROOT_HPP
#define KGC_ROOT_HPP

#include <functional>
#include <utility>

#include "local.hpp"
#include "pointer.hpp"
#include "roots.h"

namespace kgc {

/* Keeps an object from anywhere outside the heap, and lets it move. T may be any base of it. */
template <typename T> class root : public detail::pointer<root<T>, T> {
public:
	constexpr root() noexcept = default;
	root(T *part) { set(part, detail::offset_in_object<T>(part)); }
	root(const root &other) { set(other.get(), other.offset); }
	root(root &&other) noexcept { swap(other); }

	template <typename U, typename = detail::if_converts<U, T>>
	root(U *part) { set(part, detail::offset_in_object<T>(part)); }

	template <typename Other, typename U, typename = detail::if_converts<U, T>>
	root(const detail::pointer<Other, U> &other)
	{
		set(other.operator->(), detail::offset_from<T>(static_cast<const Other &>(other)));
	}

	/* A forked child runs the destructors of globals too, but has lost the heap. */
	~root()
	{
		if (cell.word && !kgc_attach() && detail::in_heap(kgc__root_slot(&cell)))
			kgc__root_clear(&cell, KGC_SLOT_REF);
	}

	root &operator=(root other) noexcept
	{
		swap(other);
		return *this;
	}

	void swap(root &other) noexcept
	{
		std::swap(cell.word, other.cell.word);
		std::swap(offset, other.offset);
	}

	T *get() const noexcept { return detail::part_at<T>(object(), offset); }

	const void *object() const noexcept
	{
		return kgc__pointer(kgc__root_get(&cell, KGC_SLOT_REF));
	}

private:
	void set(T *part, std::ptrdiff_t distance)
	{
		const void *start = detail::part_at<const void>(part, -distance);
		int err = kgc__root_set(&cell, kgc__address(start), KGC_SLOT_REF);

		if (err)
			detail::fail(err);
		offset = distance;
	}

	kgc__cell cell = {};
	std::ptrdiff_t offset = 0;
};

} /* namespace kgc */

template <typename T> struct std::hash<kgc::root<T>> : kgc::detail::identity_hash<kgc::root<T>> {};

#endif /* KGC_ROOT_HPP */
