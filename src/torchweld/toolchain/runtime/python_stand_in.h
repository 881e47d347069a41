// Takes the place of Python.h for a file that names nothing of Python, so that one object serves
// every Python. It has the system's headers that Python.h brings, which such a file may count on.
#pragma once

// For the checks among the directives of pybind11 and torch.
#define PY_MAJOR_VERSION 3
#define PY_MINOR_VERSION 10
#define PY_VERSION_HEX 0x030A00F0

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>
#ifdef _WIN32
#include <basetsd.h>
#include <float.h>
#include <io.h>
#else
#include <pthread.h>
#include <sys/select.h>
#include <sys/time.h>
#include <unistd.h>
#endif
