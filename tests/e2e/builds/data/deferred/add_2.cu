// A specialisation.
#include "add.h"

template <>
double add<2>(int* value, int index, double factor) {
  return add<20>(value, index, factor);
}
