#!/bin/sh
# Stands in for the installer on Container-Optimized OS. The image sets LAB_*.
# shellcheck source=sim/installers/common.sh
. /lib/installer.sh

usage="usage: cos-gpu-installer install [--version=default|latest|NUMBER]"
[ "${1:-}" = install ] || fail "$usage"
shift
version=$LAB_DEFAULT_VERSION
for option; do
	case $option in
	--version=default) version=$LAB_DEFAULT_VERSION ;;
	--version=latest) version=$LAB_LATEST_VERSION ;;
	--version=*) version=${option#*=} ;;
	*) fail "$usage" ;;
	esac
done

: "${NVIDIA_INSTALL_DIR_HOST:?}" "${NVIDIA_INSTALL_DIR_CONTAINER:?}" "${ROOT_MOUNT_DIR:?}"
require_privilege
require_host_dev
require_mounts "$ROOT_MOUNT_DIR" "$NVIDIA_INSTALL_DIR_CONTAINER"
same_file /proc/1/root "$ROOT_MOUNT_DIR" || fail "The pod must have hostPID, and the host's / at $ROOT_MOUNT_DIR"
same_file "$NVIDIA_INSTALL_DIR_CONTAINER" "$ROOT_MOUNT_DIR$NVIDIA_INSTALL_DIR_HOST" ||
	fail "The host's $NVIDIA_INSTALL_DIR_HOST is not mounted at $NVIDIA_INSTALL_DIR_CONTAINER"
require_os "$ROOT_MOUNT_DIR" "Container-Optimized OS"

install_on_gke "$ROOT_MOUNT_DIR" "$version" "$NVIDIA_INSTALL_DIR_HOST"
