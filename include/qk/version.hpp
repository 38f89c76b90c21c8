/// @file
/// qk's version. The build and the packages read it from here.
#pragma once

/// The first number of the version.
#define QK_VERSION_MAJOR 0
/// The second.
#define QK_VERSION_MINOR 2
/// The third.
#define QK_VERSION_PATCH 0

/// For comparisons: 1.2.3 is 10203.
#define QK_VERSION (QK_VERSION_MAJOR * 10000 + QK_VERSION_MINOR * 100 + QK_VERSION_PATCH)
