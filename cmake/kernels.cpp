// The one file that compiles the kernels of a program built with QK_SEPARATE_KERNELS.
#include <qk/define_kernels.hpp>
