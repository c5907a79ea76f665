#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# The generated loops, as build.mk has built them.
programs=${KGC_BUILD:-build}/selftests/loops

if [ "${KGC_TEST_LONG:-0}" = 1 ]; then
	exec tools/test/run-programs "$programs"/*
fi
exec tools/test/run-programs "$programs"/*-O2 "$programs"/*-O2-hold
