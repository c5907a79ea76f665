# SPDX-License-Identifier: GPL-2.0
#
# How much memory goes back, and how soon: in a guest, as its cgroups see it.

LOADS := values pins evict delete save
SAVE_KEYS := 700000

memory_source := tools/bench/memory
memory_output := $(BUILD)/bench/memory
memory_shared := $(memory_source)/sampler.c \
		 $(patsubst %,selftests/lib/%.c,cgroup client heap support values)

$(memory_output)/idle $(memory_output)/server: $(memory_output)/%: $(memory_source)/%.c \
		$(memory_shared) $(memory_source)/sampler.h \
		$(wildcard selftests/lib/*.h uapi/*.h uapi/*/*.h) | toolchain
	$(call msg,CC)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(BENCH_CFLAGS) -Iselftests $(USERCFLAGS) $(filter %.c,$^) $(USERLDFLAGS) -o $@

.PHONY: bench-memory
bench-memory: $(memory_output)/idle $(memory_output)/server $(BUILD)/samples/cache ## memory over time, and the cache beside Redis (LOADS=, SAVE_KEYS=)
	$(Q)tools/need python3
	$(Q)redis=$$($(memory_source)/find-redis) && tools/kgc-vm --kernel $(KERNEL) --timeout 900 \
		-- $(memory_source)/run $(BUILD) "$$redis" $(SAVE_KEYS) $(LOADS) \
		>$(memory_output)/samples.txt
	$(Q)python3 -B $(bench_dir)/driver/memory.py $(memory_output)
