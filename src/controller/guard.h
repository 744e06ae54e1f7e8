/*
 * Keeps the autoscaler from deleting a node while a GPU of it is away by request. It judges a GPU node
 * by its GPUs alone, and would take this one for broken or idle however busy its CPUs are.
 */
#pragma once

#include "controller/task.h"

void guard_node(struct task *task);
