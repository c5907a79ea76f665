// SPDX-License-Identifier: GPL-2.0
#include <linux/pid.h>
#include <linux/string.h>

#include "os/process.h"

#define CREATE_TRACE_POINTS
#include "os/trace.h"
