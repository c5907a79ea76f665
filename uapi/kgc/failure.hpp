/* SPDX-License-Identifier: MIT */
/*
 * How the C++ interface fails. A lack of something throws, and a broken rule aborts.
 */
#ifndef KGC_FAILURE_HPP
#define KGC_FAILURE_HPP

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <system_error>

namespace kgc::detail {

[[noreturn, gnu::cold]] inline void misuse(const char *subject, const char *advice) noexcept
{
	std::fprintf(stderr, "kgc: %s %s\n", subject, advice);
	std::abort();
}

template <typename Error> [[noreturn, gnu::cold]] void raise(const Error &error)
{
#ifdef __cpp_exceptions
	throw error;
#else
	misuse("exceptions are disabled, so this is fatal:", error.what());
#endif
}

/* @err is a negative errno. */
[[noreturn, gnu::cold]] inline void fail(int err)
{
	if (err == -ENOMEM)
		raise(std::bad_alloc());
	raise(std::system_error(-err, std::generic_category(),
				err == -ENODEV ? "kgc has no heap; call kgc_init()" : "kgc"));
}

inline void *allocated(void *object)
{
	if (!object)
		fail(-errno);
	return object;
}

} /* namespace kgc::detail */

#endif /* KGC_FAILURE_HPP */
