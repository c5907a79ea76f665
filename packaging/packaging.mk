# SPDX-License-Identifier: GPL-2.0
#
# Documentation/install.rst describes the variables. packaging/install has the
# defaults of PREFIX, DESTDIR, LIBDIR and UDEVDIR, which reach it through the environment.

PARTS ?= module device headers library tools

.PHONY: install uninstall deb test-install

install: ## the module, the udev rule, headers, libkgc and tools (PREFIX=, DESTDIR=, PARTS=)
ifneq ($(filter module,$(PARTS)),)
	$(if $(KDIR),,$(error Linux $(shell uname -r) has no headers here: install them, \
		or set KDIR, or leave "module" out of PARTS))
	$(Q)$(MAKE) module
endif
ifneq ($(filter library,$(PARTS)),)
	$(Q)$(MAKE) lib
endif
ifneq ($(filter tools,$(PARTS)),)
	$(Q)$(MAKE) tools
endif
	$(Q)KGC_MODULE=$(BUILD)/kgc.ko KGC_BUILD=$(BUILD) packaging/install $(PARTS)

uninstall: ## remove what "make install" put in place
	$(Q)packaging/install --remove $(PARTS)

deb: ## Debian packages, in build/: kgc-dkms, kgc-dev, libkgc0 and kgc-tools
	$(Q)packaging/build-deb $(BUILD)

test-install: deb lib ## install the packages in a guest, let DKMS build, and use them
	$(Q)packaging/test/run $(BUILD)
