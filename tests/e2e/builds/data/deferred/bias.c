int bias(void) { return 7; }
