#!/bin/sh
# The tests of the web page drive a real browser. This makes sure that there is one.
set -eu

if command -v "${CHROMIUM:-chromium}" > /dev/null; then
    exit 0
elif [ -n "${CHROMIUM:-}" ]; then
    echo "CHROMIUM is \"$CHROMIUM\", which is not a program." >&2
    exit 1
elif [ "$(id -u)" = 0 ] && command -v apt-get > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium > /dev/null
else
    echo "The tests need Chromium. Run: sudo apt-get update && sudo apt-get install chromium" >&2
    echo "Or set CHROMIUM to the path of a Chromium or Chrome that you have." >&2
    exit 1
fi
