#!/bin/sh
# A compiler launcher. If the build folder $BUILT holds the object that is asked for, it copies that one.
for word; do
  [ "$last" = -o ] && [ -f "$BUILT/$word" ] && exec cp "$BUILT/$word" "$word"
  last=$word
done
exec "$@"
