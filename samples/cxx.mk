# SPDX-License-Identifier: GPL-2.0
#
# Each samples/NAME.cpp becomes build/samples/NAME. musl has no C++ compiler.

ifneq ($(LIBC),musl)
ifeq ($(origin CXX),default)
CXX := $(CROSS_COMPILE)g++
endif

CXX_SAMPLES := $(patsubst samples/%.cpp,$(BUILD)/samples/%,$(wildcard samples/*.cpp))

samples: $(CXX_SAMPLES)

$(CXX_SAMPLES): $(BUILD)/samples/%: samples/%.cpp samples/cxx.mk | toolchain
	$(call msg,CXX)
	$(Q)tools/need g++
	$(Q)mkdir -p $(@D)/.obj
	$(Q)$(CXX) -std=c++17 $(SAMPLE_CFLAGS) $(USERCFLAGS) $(USERLDFLAGS) \
		-MMD -MP -MF $(@D)/.obj/$*.d $< $(SAMPLE_LDLIBS) -o $@

-include $(CXX_SAMPLES:$(BUILD)/samples/%=$(BUILD)/samples/.obj/%.d)
endif
