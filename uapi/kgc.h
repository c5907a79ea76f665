/* SPDX-License-Identifier: MIT */
/*
 * kgc: a garbage-collected heap that the kernel compacts while the program runs.
 *
 * A pointer in this thread's own locals is always good. In the heap it lives in
 * a slot. Anywhere else, keep it in a root, or pin it.
 *
 * Names that begin with kgc_ or KGC_, or have _kgc_ in them, are reserved. Those that
 * begin with kgc__ or KGC__ are not for programs to use.
 */
#ifndef KGC_H
#define KGC_H

#include "kgc/init.h"
#include "kgc/type.h"
#include "kgc/alloc.h"
#include "kgc/slot.h"
#include "kgc/value.h"
#include "kgc/weak.h"
#include "kgc/make.h"
#include "kgc/finalize.h"
#include "kgc/copy.h"
#include "kgc/object.h"
#include "kgc/roots.h"
#include "kgc/share.h"
#include "kgc/stack.h"
#include "kgc/control.h"
#include "kgc/walk.h"
#include "kgc/snapshot.h"
#include "kgc/foreign.h"

#endif /* KGC_H */
