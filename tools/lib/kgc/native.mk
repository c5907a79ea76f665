# SPDX-License-Identifier: GPL-2.0 OR MIT

.PHONY: lib
lib: | toolchain ## libkgc.so.0 and libkgc.a, in build/: the collector without the module
	$(Q)mkdir -p $(BUILD)/libkgc
	$(Q)flock $(BUILD)/libkgc.lock $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) \
		-C tools/lib/kgc CC="$(CC)" SANITIZE= OUTPUT=$(abspath $(BUILD))/libkgc \
		PRODUCTS=$(abspath $(BUILD)) lib

.PHONY: native
native: ## the collector as a library, for tools/kgc-native (SANITIZE=address or thread)
	$(Q)tools/kgc-native $(SANITIZE:%=--sanitize=%) -- true

# What selftests/host/native_test.sh runs besides the selftests.
.PHONY: native-tests
native-tests: native selftests
	$(Q)mkdir -p $(BUILD)/selftests/native/test
	$(Q)flock $(BUILD)/selftests.lock $(MAKE) -C selftests OUTPUT=$(abspath $(BUILD))/selftests \
		$(abspath $(BUILD))/selftests/native/test/preload_test
	$(Q)flock build/native/plain.lock $(MAKE) -C tools/lib/kgc CC=gcc SANITIZE= \
		$(realpath .)/build/native/plain/archive-test
