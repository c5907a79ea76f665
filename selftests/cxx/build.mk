# SPDX-License-Identifier: GPL-2.0
#
# cxx_test, from every C++ file of this folder but refused.cpp.

TEST_GEN_PROGS += cxx_test

ifeq ($(LIBC),musl)
# There is no C++ compiler for musl, so here the test reports that it was skipped.
$(OUTPUT)/cxx_test:
	$(Q)printf '#!/bin/sh\nexit 4\n' >$@ && chmod +x $@
else
ifeq ($(origin CXX),default)
CXX := $(CROSS_COMPILE)g++
endif

cxx_objects := $(patsubst %.cpp,$(OBJ)/%.o,$(filter-out cxx/refused.cpp,$(wildcard cxx/*.cpp)))

$(OBJ)/cxx/%.o: cxx/%.cpp cxx/build.mk
	$(call msg,CXX,,$@)
	$(Q)../tools/need g++
	$(Q)mkdir -p $(@D)
	$(Q)$(CXX) -std=c++17 -U_GNU_SOURCE $(CFLAGS) $(CPPFLAGS) -MMD -MP -c $< -o $@

$(OUTPUT)/cxx_test: $(cxx_objects) $(OBJ)/lib.a \
		    $(if $(filter process,$(HOST)),$(OBJ)/process/no_device.o $(libkgc))
	$(call msg,LD,,$@)
	$(Q)$(CXX) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@
endif
