#include "add.h"

INSTANTIATE(1)
