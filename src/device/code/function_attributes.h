// A kernel's attributes in one context, by the number of a CUfunction_attribute. Those of cudaFuncAttribute are the
// same.
#pragma once

#include "device/code/library.h"
#include "device/model/call.h"
#include "device/model/context.h"

namespace wg::device {

int function_attribute(Call& call, Function& function, Context& context, int which);
void set_function_attribute(Call& call, Function& function, Context& context, int which, int value);
/// All of them, as the runtime API has them.
void describe_kernel(Call& call, cudaFuncAttributes& result, Function& function, Context& context);

}  // namespace wg::device
