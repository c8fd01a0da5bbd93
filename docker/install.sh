#!/bin/sh
# Install Radseek into the image's environment: install.sh cpu|gpu
set -eu
cd "$(dirname "$0")/.."
export PIP_NO_CACHE_DIR=1

if [ "$1" = cpu ]; then
    # The two FAISS packages overwrite each other, so the CPU image names the other one.
    sed -i 's/faiss-gpu/faiss-cpu/' pyproject.toml constraints.txt
fi
if [ -n "${TORCH_INDEX_URL:-}" ]; then
    # Without dependencies: that index lacks the pinned versions of most.
    pip install --constraint constraints.txt --index-url "$TORCH_INDEX_URL" --no-deps torch torchvision
fi
pip install --constraint constraints.txt '.[dicomweb]'
