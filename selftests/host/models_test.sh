#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
#
# The quick part of "make models": all litmus tests, the names in the source, the
# header's instructions, and a sample of the searches.
exec selftests/models/run names litmus header marking: marking:SETTLING
