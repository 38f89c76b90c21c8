// What the runner needs of the system beyond standard C++: access, rmdir, unlink, write, and this.
#pragma once

#include <csignal>

#ifdef _WIN32
#include <direct.h>
#include <io.h>
inline constexpr int ending_signals[] = {SIGINT, SIGTERM};
#else
#include <unistd.h>
inline constexpr int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGQUIT, SIGXFSZ};
#endif
