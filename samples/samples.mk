# SPDX-License-Identifier: GPL-2.0
#
# Each samples/NAME.c, and each directory samples/NAME/ of C files, becomes
# build/samples/NAME.

SAMPLE_CFLAGS := -O2 -g -Wall -Wextra -Iuapi -pthread
SAMPLE_LDLIBS := -lm

sample_sources := $(wildcard samples/*.c samples/*/*.c)
sample_names := $(sort $(foreach source,$(sample_sources), \
			 $(basename $(word 2,$(subst /, ,$(source))))))
SAMPLES := $(sample_names:%=$(BUILD)/samples/%)

# $(call sample_objects,NAME)
sample_objects = $(patsubst samples/%.c,$(BUILD)/samples/.obj/%.o, \
		   $(filter samples/$(1).c samples/$(1)/%,$(sample_sources)))

.PHONY: samples
samples: $(SAMPLES) ## the programs in samples/, in build/samples/

$(foreach name,$(sample_names),$(eval $(BUILD)/samples/$(name): $(call sample_objects,$(name))))

$(SAMPLES):
	$(call msg,LD)
	$(Q)$(CC) $(SAMPLE_CFLAGS) $(USERLDFLAGS) $^ $(SAMPLE_LDLIBS) -o $@

# The same objects with libkgc, for the tests of its host. They find no /dev/kgc, even in a guest.
PROCESS_SAMPLES := $(sample_names:%=$(BUILD)/process/samples/%)

.PHONY: process-samples
process-samples: $(PROCESS_SAMPLES)

$(PROCESS_SAMPLES): $(BUILD)/process/samples/%: $(BUILD)/samples/% lib \
		    selftests/process/no_device.c
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(SAMPLE_CFLAGS) $(USERLDFLAGS) $(call sample_objects,$*) $(SAMPLE_LDLIBS) \
		$(filter %.c,$^) -Wl,--wrap=open -L$(BUILD) -lkgc \
		-Wl,-rpath,$(abspath $(BUILD)) -o $@

$(BUILD)/samples/.obj/%.o: samples/%.c samples/samples.mk | toolchain
	$(call msg,CC)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(SAMPLE_CFLAGS) $(USERCFLAGS) -MMD -MP -c $< -o $@

-include $(sample_sources:samples/%.c=$(BUILD)/samples/.obj/%.d)
