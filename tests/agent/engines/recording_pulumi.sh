#!/bin/sh
# Not Pulumi. Notes each call in $RECORD, and prints the answer that the test left there for the subcommand.
printf '%s\n' "$*" >> "$RECORD/calls"
cat >> "$RECORD/stdin"
env > "$RECORD/env"
if [ "$1" = config ]; then echo "changed: true" >> Pulumi.dev.yaml; fi
if [ -e "$RECORD/$1.fails" ]; then cat "$RECORD/$1.fails" >&2; exit 255; fi
if [ -e "$RECORD/$1.prints" ]; then cat "$RECORD/$1.prints"; fi
