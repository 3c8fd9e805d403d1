# It does not know which headers the sources include.
OBJECTS = main.o bad_asm.o add_1.o add_2.o add_3.o add_4.o add_5.o
ARCHS = -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -gencode arch=compute_120,code=sm_120

app: $(OBJECTS) libbias.a
	nvcc $(ARCHS) $(OBJECTS) -L. -lbias -o $@
libbias.a: bias.o
	ar rc $@ $^
%.o: %.cu
	nvcc $(ARCHS) -I$(CURDIR)/linked -MD -c $< -o $@
