/* The flags of every command that talks to a cluster. */
#pragma once

#include "kube/config.h"

/* clang-format off */
#define KUBE_FLAGS(options) \
	{ "kubeconfig", 0, "FILE", "instead of $KUBECONFIG, ~/.kube/config or the pod's account", .text = &(options).kubeconfig }, \
	{ "context", 0, "NAME", "the kubeconfig context to use", .text = &(options).context }
/* clang-format on */
