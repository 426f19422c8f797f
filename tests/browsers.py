"""Finds a browser for the tests of the web page. Run as a script, it installs one if need be."""

import os
import shutil
import subprocess
import sys

USUAL = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "/opt/google/chrome/chrome",
    "/snap/bin/chromium",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]


def find_browser():
    """The path of a Chromium or Chrome on this machine, or None, which means Playwright's own."""
    if chosen := os.environ.get("CHROMIUM"):
        if path := shutil.which(chosen):
            return path
        raise FileNotFoundError(f'CHROMIUM is "{chosen}", which is not a program.')
    # Ubuntu's chromium-browser may be a stub, which only says how to install the real one.
    return next((path for path in map(shutil.which, USUAL) if path and _starts(path)), None)


def _starts(path):
    return subprocess.run([path, "--version"], capture_output=True).returncode == 0


def _install_browser():
    if os.geteuid() == 0 and shutil.which("apt-get"):  # which brings the system's libraries too
        install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", "chromium"]
        unattended = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for command in (["apt-get", "update", "-qq"], install):
            subprocess.run(command, env=unattended, stdout=subprocess.DEVNULL)
        if find_browser():
            return
    fetch = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
    if subprocess.run(fetch).returncode:
        sys.exit("Playwright could not fetch a browser. Set CHROMIUM to a Chromium or Chrome.")


if __name__ == "__main__":
    try:
        find_browser() or _install_browser()
    except FileNotFoundError as error:
        sys.exit(str(error))
