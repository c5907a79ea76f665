# SPDX-License-Identifier: GPL-2.0
#
# build/bench/lox-bdwgc: samples/lox with the same flags, on bdwgc.

$(BUILD)/bench/lox-bdwgc: $(wildcard samples/lox/*.[ch]) tools/bench/lox/heap.h | toolchain
	$(Q)tools/need libgc-dev
	$(call msg,CC)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(SAMPLE_CFLAGS) $(USERCFLAGS) -include tools/bench/lox/heap.h \
		$(filter %.c,$^) $(USERLDFLAGS) -lgc $(SAMPLE_LDLIBS) -o $@
