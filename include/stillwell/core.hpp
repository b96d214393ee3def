#pragma once

// What it takes to run operators without a store, and to write new ones.

#include "stillwell/core/catalogue.hpp"
#include "stillwell/core/cereal.hpp"
#include "stillwell/core/chain.hpp"
#include "stillwell/core/keyed.hpp"
#include "stillwell/core/look_ahead.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/core/stream.hpp"
