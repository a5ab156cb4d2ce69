#!/bin/sh
# Usage: make-secrets.sh FOLDER [METER...]
# Makes a random password for each broker user, the HTTP token, and Grafana's password.
# Secrets that exist are kept, so run it again to add a meter.
set -eu
cd "$1"
shift
chmod o-rwx .

secret() {
    mkdir -p "$(dirname "$1")"
    [ -s "$1" ] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >"$1"
}

secret http/wattsplit_token
secret grafana/password
for user in wattsplit operator dashboard "$@"; do
    secret "broker/$user.password"
    touch broker/hashes
    mosquitto_passwd -b broker/hashes "$user" "$(cat "broker/$user.password")"
done
# Each container runs as its own user, so it is FOLDER that has to keep others out.
chmod 644 ./*/*
