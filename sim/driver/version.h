/* The driver release that this copy of a library belongs to. */
#pragma once

#pragma GCC visibility push(hidden)

/* Such as "580.105.08". The installer writes it into the file, so that one build serves as any release. */
extern const char driver_version[64];

/* The newest CUDA that the release supports, as 1000 * major + 10 * minor. */
int driver_cuda_version(void);

#pragma GCC visibility pop
