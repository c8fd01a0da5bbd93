#!/usr/bin/env bash
# Build the Dockerfile's CPU target without a Docker engine, and query the service in it.
#
#   docker/check.sh DEMO    # as root; DEMO is a folder that `radseek demo` made
#
# Needs buildah, debootstrap, curl and docker-compose 2.24 or later, and about 30 GB in $TMPDIR.
# DEBIAN_MIRROR, and this machine's pip settings, say where packages come from.
set -euo pipefail
demo=$(realpath "$1")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
port=${PORT:-18000}
url=http://127.0.0.1:$port

buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }
stop() { if [ -s "$work/pids/service" ]; then kill "$(cat "$work/pids/service")"; wait; rm "$work/pids/service"; fi; }
trap 'stop || true; rm -rf --one-file-system "$work"' EXIT

export RADSEEK_ARCHIVE=$demo/sample RADSEEK_API_KEY=search-$RANDOM$RANDOM RADSEEK_ADMIN_KEY=admin-$RANDOM$RANDOM
docker-compose --profile jobs config --quiet
docker-compose --profile jobs -f docker-compose.yml -f docker/compose.cpu.yml config --quiet

debootstrap --variant=minbase --include=python3,python3-venv,ca-certificates testing "$work/base" ${DEBIAN_MIRROR:-} \
    >"$work/debootstrap.log"
cp /etc/ssl/certs/ca-certificates.crt "$work/base/etc/ssl/certs/"
[ ! -f /etc/pip.conf ] || cp /etc/pip.conf "$work/base/etc/"
base=$(buildah from scratch)
buildah add --quiet "$base" "$work/base" /
buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
for name in "${!PIP_@}"; do buildah config --env "$name=${!name}" "$base"; done
buildah commit --quiet --rm "$base" localhost/base
# BUILD_OPTIONS can add, say, a volume with wheels.
buildah build --format docker --isolation chroot --target cpu --build-arg BASE_IMAGE=localhost/base \
    --build-arg "TORCH_INDEX_URL=${TORCH_INDEX_URL:-}" ${BUILD_OPTIONS:-} --tag radseek:cpu .
container=$(buildah from radseek:cpu)

chmod 755 "$work"
install -d -o 10001 -g 10001 "$work"/{data,cache,pids}
cp -r "$demo/model" "$work/data/model"
chown -R 10001:10001 "$work/data"
inside() { buildah run --isolation chroot --volume "$work/cache:/cache" "${mounts[@]}" "$container" -- "$@"; }
ask() { curl --silent --show-error --noproxy '*' --header "Authorization: Bearer $1" "$url$2" "${@:3}"; }
expect() { grep --quiet -- "$1" <<<"$2" || { echo "Expected $1 in: $2" >&2; exit 1; }; }
serve() {
    mounts+=(--volume "$work/pids:/pids" --env "RADSEEK_API_KEY=$RADSEEK_API_KEY" --env "RADSEEK_ADMIN_KEY=$RADSEEK_ADMIN_KEY")
    inside sh -c "echo \$\$ >/pids/service; exec radseek serve /data/index --port $port" &
    for _ in $(seq 180); do ask none /readyz >/dev/null 2>&1 && break; sleep 1; done
    expect 10001 "$(ps -o uid= "$(cat "$work/pids/service")")"
    inside python3 /opt/radseek/healthcheck.py "$port"
    expect '"status":401' "$(ask wrong /v1/index)"
    expect '"rank":1' "$(ask "$RADSEEK_API_KEY" /v1/search/image-to-text --data-binary "@$demo/sample/images/0001.dcm")"
    expect '"rank":1' "$(ask "$RADSEEK_API_KEY" /v1/search/text-to-image --json '{"text": "pleural effusion"}')"
}

composed=(--volume "$work/data:/data" --volume "$RADSEEK_ARCHIVE:/archive:ro")
mounts=("${composed[@]}")
inside radseek index /archive/studies.csv --model /data/model --out /data/index

echo "With a read-only index:"
mounts=(--volume "$work/data/index:/data/index:ro")
serve
expect read-only "$(ask "$RADSEEK_ADMIN_KEY" /v1/admin/rebuild -X POST)"
stop

echo "With the mounts and keys of the Compose file:"
mounts=("${composed[@]}")
serve
expect '"running"' "$(ask "$RADSEEK_ADMIN_KEY" /v1/admin/rebuild -X POST)"
while ask "$RADSEEK_ADMIN_KEY" /v1/admin/jobs | grep --quiet '"running"'; do sleep 1; done
expect '"succeeded"' "$(ask "$RADSEEK_ADMIN_KEY" /v1/admin/jobs)"
expect '"study_id":"0001"' "$(ask "$RADSEEK_API_KEY" /v1/studies/0001)"
stop
echo "The container passed."
