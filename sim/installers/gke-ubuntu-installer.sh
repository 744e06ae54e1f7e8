#!/bin/sh
# Stands in for the installer on GKE's Ubuntu nodes. The image sets LAB_DEFAULT_VERSION.
# shellcheck source=sim/installers/common.sh
. /lib/installer.sh

require_privilege
require_host_dev
require_mounts /boot /root
require_os /root Ubuntu

install_on_gke /root "${NVIDIA_DRIVER_VERSION:-$LAB_DEFAULT_VERSION}" /home/kubernetes/bin/nvidia
