#!/bin/sh
# Runs Foretype with the Python that is in this bundle. This file may be reached through a link.
self=$0
while [ -L "$self" ]; do
  target=$(command -p readlink "$self")
  case $target in
    /*) self=$target ;;
    *) self=${self%/*}/$target ;;
  esac
done
case $self in
  */*) ;;
  *) self=./$self ;;
esac
exec "${self%/*}/../@PYTHON@" -m foretype.cli.main @COMMAND@ "$@"
