# shellcheck shell=sh
# What the stand-in driver installers share. Each checks that its pod gives it what the real one needs.

set -eu
# A container's first process ignores a signal that it has no handler for.
trap 'exit 1' TERM INT

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

require_privilege() {
	capabilities=$(awk '$1 == "CapEff:" { print $2 }' /proc/self/status)
	sys_module=16
	[ $((0x$capabilities >> sys_module & 1)) = 1 ] || fail "The container must be privileged"
}

is_mounted() {
	awk -v path="$1" '$5 == path { found = 1 } END { exit !found }' /proc/self/mountinfo
}

require_mounts() {
	for path; do
		is_mounted "$path" || fail "Nothing is mounted at $path"
	done
}

require_host_dev() {
	[ -d /dev/.gpusim ] || fail "The host's /dev is not mounted at /dev"
}

# require_os HOST_ROOT START_OF_PRETTY_NAME
require_os() {
	grep -qs "^PRETTY_NAME=\"$2" "$1/etc/os-release" || fail "$1/etc/os-release is not that of $2"
}

same_file() {
	[ -e "$1" ] && [ -e "$2" ] && [ "$(stat -L -c %d:%i "$1")" = "$(stat -L -c %d:%i "$2")" ]
}

# wait_while_held HOST_ROOT
wait_while_held() {
	[ ! -e "$1/run/hold-installer" ] || echo "Waiting for /run/hold-installer to go"
	while [ -e "$1/run/hold-installer" ]; do
		sleep 0.1
	done
}

# install_driver LAYOUT VERSION DIRECTORY_AS_THE_NODE_SEES_IT [TRAIT...]
# Writes the files, loads the modules and makes the device nodes.
install_driver() {
	case $2 in
	'' | *[!0-9.]*) fail "'$2' is not a driver version" ;;
	esac
	echo "Installing NVIDIA driver $2"
	arguments=$(printf '"layout": "%s", "version": "%s", "directory": "%s"' "$1" "$2" "$3")
	shift 3
	traits=
	for trait; do
		traits="$traits${traits:+, }\"$trait\""
	done
	kernel-call "[\"install_from_pod\", {$arguments, \"traits\": [$traits]}]"
}

# install_on_gke HOST_ROOT VERSION DIRECTORY_ON_THE_HOST
install_on_gke() {
	wait_while_held "$1"
	if [ -d "$1/sys/module/nvidia" ]; then
		echo "An NVIDIA module is already loaded: skipping the installation"
	else
		install_driver gke "$2" "$3"
	fi
}
