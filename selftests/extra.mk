# SPDX-License-Identifier: GPL-2.0
#
# Programs that need more than their own source and lib/.

$(OUTPUT)/linkage_test: $(OBJ)/api/linkage/part.o

ifneq ($(filter -static,$(USERLDFLAGS)),)
$(OBJ)/api/linkage_test.o: CFLAGS += -DSTATIC_LINK
else
part_flags_tls := -DOWN_THREAD_LOCALS
part_flags_symbolic := -Wl,-Bsymbolic
part_flags_versioned := -Wl,--version-script=api/linkage/part.map

$(OUTPUT)/linkage_test: | $(patsubst %,$(OUTPUT)/part-%.so,plain symbolic versioned tls)
$(OUTPUT)/linkage_test: private LDFLAGS += -Wl,-rpath,'$$ORIGIN'

# part.o stands for the headers that part.c includes.
$(OUTPUT)/part-%.so: api/linkage/part.c api/linkage/part.map $(OBJ)/api/linkage/part.o
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) -shared -fPIC $(part_flags_$*) $< -o $@
endif

# One of these chooses between the hosts, and the other calls libkgc's symbols.
$(OUTPUT)/hosts_test $(OUTPUT)/emitted_test: $(libkgc)
$(OUTPUT)/hosts_test $(OUTPUT)/emitted_test: private LDLIBS += $(libkgc_rpath)
arch := $(firstword $(subst -, ,$(shell $(CROSS_COMPILE)gcc -dumpmachine)))
$(OUTPUT)/emitted_test: $(OBJ)/api/emitted/$(arch).o

$(OBJ)/%.o: %.S Makefile
	$(compile)

# tools_test.sh runs the host's Python and gdb, which a guest cannot install.
all: $(OUTPUT)/subject

$(OUTPUT)/subject: $(OBJ)/kernel/observed/subject.o $(OBJ)/lib.a
	$(call msg,LD,,$@)
	$(Q)../tools/need gdb python3
	$(Q)$(LINK.c) $^ $(LDLIBS) -o $@

# The cache sample, with a leak for kgcstat to find.
all: $(OUTPUT)/leaky-cache

$(OUTPUT)/leaky-cache: $(OBJ)/kernel/observed/leaky_store.o $(wildcard ../samples/cache/*.h) \
		       $(filter-out %/store.c,$(wildcard ../samples/cache/*.c))
	$(call msg,LD,,$@)
	$(Q)$(LINK.c) $(filter %.c %.o,$^) $(LDLIBS) -o $@

# One case loads a save into a real Redis.
$(OUTPUT)/cache_save_test $(OUTPUT)/cache_workers_test: | redis-tools
.PHONY: redis-tools
redis-tools:
	$(Q)../tools/need redis-tools

# The native build's own test uses this harness too. "make native-tests" asks for it.
$(OUTPUT)/native/test/preload_test: $(OBJ)/libkgc/preload_test.o

$(OBJ)/libkgc/%.o: ../tools/lib/kgc/test/%.c Makefile
	$(compile)

include cxx/build.mk

ifneq ($(HOST),process)
include loops/build.mk
endif
