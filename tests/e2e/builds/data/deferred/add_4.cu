#include "add.h"

INSTANTIATE(4)
