# SPDX-License-Identifier: GPL-2.0

.PHONY: native
native: ## the collector as a library, for tools/kgc-native (SANITIZE=address or thread)
	$(Q)tools/kgc-native $(SANITIZE:%=--sanitize=%) -- true
