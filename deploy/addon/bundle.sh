#!/bin/sh
# Write an add-on repository, with the source in it, to a new folder.
set -eu
out=${1:?usage: bundle.sh FOLDER}
here=$(dirname "$0")
mkdir "$out"
cp -R "$here/repository.yaml" "$here/wattsplit" "$out"
mkdir "$out/wattsplit/source"
tar -c -f - -C "$here/../.." --exclude __pycache__ pyproject.toml constraints.txt README.md models service |
    tar -x -f - -C "$out/wattsplit/source"
echo "Wrote $out"
