#pragma once

// The release that these headers belong to. The build and the Python package read it from here.

#define HEARTH_VERSION_MAJOR 0
#define HEARTH_VERSION_MINOR 1
#define HEARTH_VERSION_PATCH 0
