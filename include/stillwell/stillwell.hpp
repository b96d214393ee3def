#pragma once

// All of Stillwell. For operators alone, include stillwell/operators.hpp or stillwell/models.hpp.

#include "stillwell/command.hpp"
#include "stillwell/io/connector.hpp"
#include "stillwell/io/export.hpp"
#include "stillwell/io/files.hpp"
#include "stillwell/io/job_file.hpp"
#include "stillwell/io/kafka.hpp"
#include "stillwell/io/server.hpp"
#include "stillwell/io/sql.hpp"
#include "stillwell/models.hpp"
#include "stillwell/operators.hpp"
#include "stillwell/state/inlet.hpp"
#include "stillwell/state/key_step.hpp"
#include "stillwell/state/lookup.hpp"
#include "stillwell/state/map.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/state/publisher.hpp"
#include "stillwell/state/reader.hpp"
#include "stillwell/state/window.hpp"
