# `make` builds the library, build/libattention.a, and build/demo. setup.py links the same library into PyTorch.
# `make PTX_ONLY=1` leaves out the machine code, which warpgrind does not need. A GPU then compiles it at start-up.
NVCC ?= nvcc
BUILD ?= build
NVCCFLAGS ?= -O3 -lineinfo -Xcompiler -g1,-Wall

# wgmma exists on sm_90a alone, so each folder has its own targets.
PORTABLE := -gencode arch=compute_80,code=compute_80
HOPPER := -gencode arch=compute_90a,code=compute_90a
ifndef PTX_ONLY
PORTABLE += -gencode arch=compute_80,code=sm_80 \
            -gencode arch=compute_90,code=sm_90 -gencode arch=compute_90,code=compute_90
HOPPER += -gencode arch=compute_90a,code=sm_90a
endif

SOURCES := sm90a/backward.cu sm90a/forward.cu sm80/backward.cu sm80/forward.cu backward_prepare.cu backward_finish.cu \
           sm90a/tensor_map.cpp attention.cpp
OBJECTS := $(SOURCES:%=$(BUILD)/src/%.o)
FLAGS := -std=c++20 -Isrc -Xcompiler -fPIC $(NVCCFLAGS)

.PHONY: all library clean always
all: $(BUILD)/demo
library: $(BUILD)/libattention.a

$(BUILD)/demo: $(BUILD)/demo.cpp.o $(BUILD)/libattention.a
	$(NVCC) --no-device-link $^ -o $@

$(BUILD)/libattention.a: $(OBJECTS)
	$(AR) qc $@.new $^ && mv $@.new $@

$(BUILD)/%.o: % $(BUILD)/flags
	@mkdir -p $(@D)
	$(NVCC) $(FLAGS) $(if $(findstring sm90a/,$<),$(HOPPER),$(PORTABLE)) -MMD -MP -c $< -o $@

# This file changes only when the flags do, and then everything is compiled again.
$(BUILD)/flags: always
	@mkdir -p $(@D)
	@echo '$(FLAGS) $(PORTABLE) $(HOPPER)' | cmp -s - $@ || echo '$(FLAGS) $(PORTABLE) $(HOPPER)' > $@

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(BUILD)/demo.cpp.d
