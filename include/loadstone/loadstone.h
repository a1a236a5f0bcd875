// The whole C++ API.
#pragma once

#include "loadstone/binding.h"
#include "loadstone/custom_provider.h"
#include "loadstone/device.h"
#include "loadstone/error.h"
#include "loadstone/gpu.h"
#include "loadstone/inspect.h"
#include "loadstone/job_queue.h"
#include "loadstone/log.h"
#include "loadstone/profile.h"
#include "loadstone/saved_model.h"
#include "loadstone/session.h"
#include "loadstone/tensor_file.h"
#include "loadstone/text.h"
