#include "add.h"

// So this one cannot wait.
static const int more = initialisers() += 100;
INSTANTIATE(5)
