#include "add.h"

template double add<3>(int*, int, double);
