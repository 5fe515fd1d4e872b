#include "block.h"

void rmdc::denoiser::RunPortable(const Job& job) { Run(job); }
