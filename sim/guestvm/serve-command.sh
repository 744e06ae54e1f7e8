#!/bin/sh
# Runs the script that arrives on one connection. The reply is a line with the exit status and the size of the
# output, then the output, then the errors.
#
# They go through files, so that a process left in the background does not keep the connection open.
files=/run/commands/$$
cat >"$files.sh"
sh -e "$files.sh" </dev/null >"$files.out" 2>"$files.err"
echo "$? $(stat -c %s "$files.out")"
cat "$files.out" "$files.err"
rm "$files".*
