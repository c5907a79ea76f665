/* SPDX-License-Identifier: MIT */
/*
 * kgc for C++17 and later: all of <kgc.h>, and pointers that need no helpers.
 *
 * A plain pointer is good in this thread's own locals. In the heap it is a kgc::ref, and
 * anywhere else a kgc::root. Names in kgc::detail are not for programs to use.
 */
#ifndef KGC_HPP
#define KGC_HPP

#if !defined(__cplusplus) || __cplusplus < 201703L
#error "<kgc.hpp> needs C++17 or later; in C, include <kgc.h>"
#endif

#include "kgc.h"
#include "kgc/ref.hpp"
#include "kgc/root.hpp"
#include "kgc/make.hpp"
#include "kgc/vector.hpp"

#endif /* KGC_HPP */
