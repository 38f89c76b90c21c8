// The examples' errors, under the runner's name.
#pragma once

#include "base/types.hpp"
#include "common/error.hpp"

namespace runner {

using common::append, common::join, common::text;
using common::check, common::checked, common::Error, common::fail, common::require, common::within;

}  // namespace runner
