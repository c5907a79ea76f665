# SPDX-License-Identifier: GPL-2.0
#
# The part of kgcstat that goes through every object, which Python would take minutes for.

snapshot_sources := $(wildcard tools/snapshot/*.c)

# The Debian package reads this file alone, and has the compiler already.
.PHONY: tools toolchain
tools: $(BUILD)/tools/kgc-snapshot ## what kgcstat needs for --why and --snapshot

selftests: tools

$(BUILD)/tools/kgc-snapshot: $(snapshot_sources) $(wildcard tools/snapshot/*.h uapi/*/*.h) | toolchain
	$(call msg,CC)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) -O2 -g -Wall -Wextra -D_GNU_SOURCE -pthread -Iuapi $(CPPFLAGS) $(CFLAGS) \
		$(USERCFLAGS) $(snapshot_sources) $(LDFLAGS) $(USERLDFLAGS) -o $@.$$$$ && mv $@.$$$$ $@
