# SPDX-License-Identifier: GPL-2.0
#
# Each workloads/NAME.c becomes build/bench/NAME-ALLOCATOR for every allocator, and
# each probes/NAME.c for kgc alone. The driver builds those that it is going to run.

bench_dir := tools/bench
bench_allocators := kgc kgc-make bdwgc bdwgc-inline malloc mimalloc
bench_workloads := $(basename $(notdir $(wildcard $(bench_dir)/workloads/*.c)))
bench_probes := $(basename $(notdir $(wildcard $(bench_dir)/probes/*.c)))
bench_shared := $(bench_dir)/harness.c $(bench_dir)/heap/hooks.c $(bench_dir)/bench.mk \
		$(wildcard $(addprefix $(bench_dir)/,*.h heap/*.h workloads/*.h probes/*.h)) \
		selftests/lib/zones.h

# As a builtin, malloc() would be merged with memset() into the slower calloc().
BENCH_CFLAGS := -O2 -g -Wall -Wextra -Wno-unused-parameter -D_GNU_SOURCE -pthread -Iuapi \
		-fno-builtin-malloc

bench_header_kgc := kgc.h
bench_header_kgc-make := kgc_make.h
bench_header_bdwgc := bdwgc.h
bench_header_bdwgc-inline := bdwgc_inline.h
bench_header_malloc := malloc.h
bench_header_mimalloc := malloc.h
bench_inputs_kgc := $(bench_dir)/heap/kgc.c $(wildcard uapi/*.h uapi/*/*.h)
bench_inputs_kgc-make := $(bench_inputs_kgc)
bench_inputs_bdwgc := $(bench_dir)/heap/bdwgc.c
bench_inputs_bdwgc-inline := $(bench_inputs_bdwgc)
bench_libs_bdwgc := -lgc
bench_libs_bdwgc-inline := -lgc
bench_libs_mimalloc := -lmimalloc

# $(call bench_rule,DIRECTORY,NAME,ALLOCATOR)
define bench_rule
BENCH_PROGRAMS += $(BUILD)/bench/$(2)-$(3)
$(BUILD)/bench/$(2)-$(3): $(bench_dir)/$(1)/$(2).c $(bench_inputs_$(3)) $(bench_shared) \
			  | bench-packages
	$$(call msg,CC)
	$(Q)mkdir -p $$(@D)
	$(Q)$(CC) $(BENCH_CFLAGS) $(USERCFLAGS) -DHEAP_HEADER='"$(bench_header_$(3))"' \
		$$(filter %.c,$$^) $(USERLDFLAGS) $(bench_libs_$(3)) -o $$@
endef

$(foreach name,$(bench_workloads),$(foreach allocator,$(bench_allocators), \
	$(eval $(call bench_rule,workloads,$(name),$(allocator)))))
$(foreach name,$(bench_probes),$(eval $(call bench_rule,probes,$(name),kgc)))

$(BUILD)/bench/java/Harness.class: $(wildcard $(bench_dir)/java/*.java)
	$(call msg,JAVAC)
	$(Q)jdk=$$($(bench_dir)/find-jdk) && "$$jdk/bin/javac" -Xlint:all -Werror -d $(@D) $^

# The collector without its liveness cache.
uncached_library := build/native/uncached/libkgc-native.so
$(uncached_library):
	$(Q)$(MAKE) -C tools/lib/kgc OUTPUT=$(abspath $(@D)) $(abspath $@) \
		CORE_CFLAGS='-include $(abspath $(bench_dir))/plain/liveness.h'

.PHONY: bench bench-programs bench-packages $(uncached_library)

bench: | bench-packages ## kgc beside its peers, natively and in a guest (BENCH=--help)
	$(Q)set -f; python3 -B $(bench_dir)/driver/bench.py $(BENCH)

bench-programs: $(BENCH_PROGRAMS) ## the C benchmarks alone, in build/bench/

bench-packages: | toolchain
	$(Q)tools/need binutils libgc-dev libmimalloc-dev python3 time

-include $(bench_dir)/lox/lox.mk
-include $(bench_dir)/memory/memory.mk
