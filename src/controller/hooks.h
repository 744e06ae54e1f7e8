/* What the chart's Jobs do, since Helm does not. Each may be run again. */
#pragma once

#include "kube/client.h"

/* Applies the CRDs in `directory`, and its policy.json, if there is one: see kube/chartspec.h. */
int hook_upgrade(struct kube_client *api, const char *directory, struct error *err);

/* Stops the controller, frees every node that it had tainted or held, and then stops the agents. */
int hook_uninstall(struct kube_client *api, const char *namespace, struct error *err);
