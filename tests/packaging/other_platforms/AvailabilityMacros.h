// xsimd includes Apple's header of this name. Without its macros, it uses no function of Apple's.
#pragma once
