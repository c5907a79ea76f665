# SPDX-License-Identifier: GPL-2.0
#
# Programs that need more than their own source and lib/.

$(OUTPUT)/linkage_test: $(OBJ)/linkage/part.o

ifneq ($(filter -static,$(USERLDFLAGS)),)
$(OBJ)/linkage_test.o: CFLAGS += -DSTATIC_LINK
else
part_flags_symbolic := -Wl,-Bsymbolic
part_flags_versioned := -Wl,--version-script=linkage/part.map

$(OUTPUT)/linkage_test: | $(patsubst %,$(OUTPUT)/part-%.so,plain symbolic versioned)
$(OUTPUT)/linkage_test: private LDFLAGS += -Wl,-rpath,'$$ORIGIN'

# part.o stands for the headers that part.c includes.
$(OUTPUT)/part-%.so: linkage/part.c linkage/part.map $(OBJ)/linkage/part.o
	$(call msg,CC,,$@)
	$(Q)$(LINK.c) -shared -fPIC $(part_flags_$*) $< -o $@
endif

# tools_test.sh runs the host's Python and gdb, which a guest cannot install.
all: $(OUTPUT)/subject

$(OUTPUT)/subject: $(OBJ)/observed/subject.o $(OBJ)/lib.a
	$(call msg,LD,,$@)
	$(Q)../tools/need gdb python3
	$(Q)$(LINK.c) $^ $(LDLIBS) -o $@

include loops/build.mk
