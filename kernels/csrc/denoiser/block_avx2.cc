#include "block.h"

void rmdc::denoiser::RunAvx2(const Job& job) { Run(job); }
